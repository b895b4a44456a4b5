package shed

import (
	"cmp"
	"slices"
	"time"
)

// Stats describes a [Shedder].
type Stats struct {
	Name   string
	Shadow bool

	// Each decision since the shedder was made counts as one of these.
	Admitted, Refused, ShadowRefused uint64

	// Recalled counts the requests that were admitted and then cancelled. Those are
	// two decisions, so each is in both Admitted and Refused.
	Recalled uint64

	InFlight, Waiting int

	// Limit is how many requests may run at once of the kinds that are being held
	// back, or zero if none is.
	Limit int

	// Overloaded is true while requests are being shed.
	Overloaded bool

	// Pressure is the share of requests, from 0 to 1, that were refused or would
	// have been in the last whole second. 1/(1-Pressure) replicas would serve all.
	Pressure float64

	// Throughput is the requests that finished in the last whole second, and
	// Goodput those of them that were in time and not server errors. Neither counts
	// streams or refusals.
	Throughput, Goodput int

	// Kinds describes each kind of request, the most refused first and then the
	// dearest. There are about a thousand at most, and unused ones make way for others.
	Kinds []KindStats
}

// KindStats describes one kind of request.
type KindStats struct {
	// Name is the route and the names of the query's parameters, as in
	// "GET /orders/*?page&sort", or "other" for those that the table had no room for.
	// Clients choose it: never use it as a label.
	Name string

	// Cost is how long one takes when it does not queue, or zero if none has finished.
	Cost time.Duration

	// These count from when the kind was first seen.
	Admitted, Refused uint64
}

// Stats returns the shedder's current figures.
func (s *Shedder) Stats() Stats {
	stats := Stats{Name: s.base.Name, Shadow: s.base.Shadow()}
	now := s.lock()
	stats.InFlight, stats.Waiting, stats.Limit = s.core.Load()
	stats.Overloaded = s.core.Overloaded(now)
	kinds := s.core.Kinds(now)
	s.unlock()

	for _, kind := range kinds {
		stats.Kinds = append(stats.Kinds, KindStats(kind))
	}
	slices.SortFunc(stats.Kinds, func(a, b KindStats) int {
		return cmp.Or(cmp.Compare(b.Refused, a.Refused), cmp.Compare(b.Cost, a.Cost), cmp.Compare(a.Name, b.Name))
	})
	totals, last := s.tally.read(now)
	stats.Admitted, stats.Refused, stats.ShadowRefused = totals[admitted], totals[refused]+totals[recalled], totals[shadowRefused]
	stats.Recalled = totals[recalled]
	turnedAway := last[refused] + last[shadowRefused]
	stats.Pressure = min(float64(turnedAway+last[recalled])/float64(max(1, turnedAway+last[admitted])), 1)
	stats.Throughput, stats.Goodput = int(last[served]+last[failed]), int(last[served])
	return stats
}
