package metrics

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/scupper-go/scupper/internal/measure"
	"github.com/scupper-go/scupper/queue"
)

// Queue returns a collector of a queue's gauges, which it reads from the backend at each
// scrape. While the backend fails they are absent, so that no autoscaler sees a zero.
func Queue(q *queue.Queue) prometheus.Collector {
	g := &queueGauges{queue: q}
	for _, gauge := range measure.QueueGauges {
		g.gauges = append(g.gauges, prometheus.NewDesc(prefix+gauge.Name, gauge.Help, nil, prometheus.Labels{"queue": measure.Label(q.Name())}))
	}
	return g
}

type queueGauges struct {
	queue  *queue.Queue
	gauges []*prometheus.Desc
}

func (g *queueGauges) Describe(descriptions chan<- *prometheus.Desc) {
	for _, gauge := range g.gauges {
		descriptions <- gauge
	}
}

func (g *queueGauges) Collect(metrics chan<- prometheus.Metric) {
	for i, value := range measure.ReadQueue(context.Background(), g.queue) {
		metrics <- prometheus.MustNewConstMetric(g.gauges[i], prometheus.GaugeValue, value)
	}
}
