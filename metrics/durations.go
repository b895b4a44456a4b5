package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/scupper-go/scupper/internal/measure"
)

// durations is the histogram of the requests' times, by route.
type durations struct {
	desc   *prometheus.Desc
	meter  *measure.Meter
	bounds []float64
}

func (d durations) Describe(descriptions chan<- *prometheus.Desc) { descriptions <- d.desc }

func (d durations) Collect(metrics chan<- prometheus.Metric) {
	for route, t := range d.meter.Durations() {
		cumulative, below := make(map[float64]uint64, len(d.bounds)), uint64(0)
		for i, bound := range d.bounds {
			below += t.ByBucket[i]
			cumulative[bound] = below
		}
		metrics <- prometheus.MustNewConstHistogram(d.desc, t.Timed, t.Seconds, cumulative, route)
	}
}
