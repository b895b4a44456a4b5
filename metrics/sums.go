package metrics

import "github.com/prometheus/client_golang/prometheus"

// sums is a metric that every request adds to. Prometheus's own types would have all cores write to one
// cache line, so we keep striped counters, and add them up at each scrape.
type sums struct {
	desc   *prometheus.Desc
	kind   prometheus.ValueType
	labels int

	// read calls add for each counter. Several may have the same labels.
	read func(add func(labels, float64))
}

// labels is the values of a metric's labels, followed by empty ones.
type labels [4]string

func (f *family) sums(name, help string, kind prometheus.ValueType, names []string, read func(add func(labels, float64))) {
	*f = append(*f, &sums{prometheus.NewDesc(namespace+"_"+name, help, names, nil), kind, len(names), read})
}

func (s *sums) Describe(descriptions chan<- *prometheus.Desc) { descriptions <- s.desc }

func (s *sums) Collect(metrics chan<- prometheus.Metric) {
	totals := map[labels]float64{}
	s.read(func(l labels, value float64) { totals[l] += value })
	for l, total := range totals {
		metrics <- prometheus.MustNewConstMetric(s.desc, s.kind, total, l[:s.labels]...)
	}
}
