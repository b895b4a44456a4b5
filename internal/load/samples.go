package load

import (
	"cmp"
	"net/http"
	"slices"
	"time"
)

// Sample is the fate of one request.
type Sample struct {
	Due     time.Duration // since the start of the run
	Latency time.Duration // since it was due
	Status  int           // 0 if no answer came in time
}

// Served reports whether the request succeeded in time.
func (s Sample) Served() bool { return s.Status >= 200 && s.Status < 300 }

// Refused reports whether the request was turned away in time.
func (s Sample) Refused() bool {
	return s.Status == http.StatusTooManyRequests || s.Status == http.StatusServiceUnavailable
}

// Samples are in the order in which they were due.
type Samples []Sample

// Where returns the samples for which keep is true.
func (all Samples) Where(keep func(Sample) bool) Samples {
	return slices.DeleteFunc(slices.Clone(all), func(s Sample) bool { return !keep(s) })
}

// Between returns the samples due from one time up to another.
func (all Samples) Between(from, until time.Duration) Samples {
	return all.Where(func(s Sample) bool { return s.Due >= from && s.Due < until })
}

// Percent returns the share of the samples for which match is true.
func (all Samples) Percent(match func(Sample) bool) float64 {
	return 100 * float64(len(all.Where(match))) / float64(max(len(all), 1))
}

// Quantile returns a quantile of the latency of those served, or 0 if none was.
func (all Samples) Quantile(q float64) time.Duration {
	served := all.Where(Sample.Served)
	if len(served) == 0 {
		return 0
	}
	slices.SortFunc(served, func(a, b Sample) int { return cmp.Compare(a.Latency, b.Latency) })
	return served[int(q*float64(len(served)-1))].Latency
}
