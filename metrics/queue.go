package metrics

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/scupper-go/scupper/queue"
)

// Queue returns a collector of a queue's gauges, which it reads from the backend at each
// scrape. While the backend fails they are absent, so that no autoscaler sees a zero.
func Queue(q *queue.Queue) prometheus.Collector {
	gauge := func(name, help string) *prometheus.Desc {
		return prometheus.NewDesc(namespace+"_queue_"+name, help, nil, prometheus.Labels{"queue": label(q.Name())})
	}
	return &queueGauges{q, [...]*prometheus.Desc{
		gauge("depth", "Jobs waiting or running."),
		gauge("running", "Jobs running."),
		gauge("dead_letters", "Jobs that have failed for good."),
		gauge("oldest_age_seconds", "The longest that a waiting job has been ready to run."),
	}}
}

type queueGauges struct {
	queue  *queue.Queue
	gauges [4]*prometheus.Desc
}

func (g *queueGauges) Describe(descriptions chan<- *prometheus.Desc) {
	for _, gauge := range g.gauges {
		descriptions <- gauge
	}
}

func (g *queueGauges) Collect(metrics chan<- prometheus.Metric) {
	counts, err := g.queue.Stats(context.Background())
	if err != nil {
		return
	}
	for i, value := range []float64{float64(counts.Depth), float64(counts.Running), float64(counts.Dead), counts.Oldest.Seconds()} {
		metrics <- prometheus.MustNewConstMetric(g.gauges[i], prometheus.GaugeValue, value)
	}
}
