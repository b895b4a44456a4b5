package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/scupper-go/scupper/internal/measure"
)

// sums collects a counter or a gauge.
type sums struct {
	desc *prometheus.Desc
	measure.Sum
}

func (s sums) Describe(descriptions chan<- *prometheus.Desc) { descriptions <- s.desc }

func (s sums) Collect(metrics chan<- prometheus.Metric) {
	kind := prometheus.CounterValue
	if s.Gauge {
		kind = prometheus.GaugeValue
	}
	for labels, total := range s.Read() {
		metrics <- prometheus.MustNewConstMetric(s.desc, kind, total, labels[:len(s.Labels)]...)
	}
}
