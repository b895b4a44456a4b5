package metrics

import "github.com/prometheus/client_golang/prometheus"

// durations is the histogram of the requests' times, by route.
type durations struct {
	desc     *prometheus.Desc
	requests *requestMetrics
}

func (d durations) Describe(descriptions chan<- *prometheus.Desc) { descriptions <- d.desc }

func (d durations) Collect(metrics chan<- prometheus.Metric) {
	bounds, byRoute := d.requests.bounds, map[string]*totals{}
	for k, f := range d.requests.finished.All() {
		if k.refused {
			continue
		}
		route := label(k.route)
		if byRoute[route] == nil {
			byRoute[route] = newTotals(bounds)
		}
		byRoute[route].add(f)
	}
	for route, t := range byRoute {
		cumulative, below := make(map[float64]uint64, len(bounds)), uint64(0)
		for i, bound := range bounds {
			below += t.byBucket[i]
			cumulative[bound] = below
		}
		metrics <- prometheus.MustNewConstHistogram(d.desc, t.timed, t.seconds, cumulative, route)
	}
}
