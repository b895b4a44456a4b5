package shed

import (
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/overload"
)

// Stats describes a [Shedder].
type Stats struct {
	Name   string
	Shadow bool

	// Each decision since the shedder was made counts as one of these.
	Admitted, Refused, ShadowRefused uint64

	InFlight, Waiting int

	// Limit is the cap on routes that are queueing for a pool, or zero if none is.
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
}

// Stats returns the shedder's current figures.
func (s *Shedder) Stats() Stats {
	now := s.lock()
	defer s.unlock()
	s.tally.advance(now)
	totals, last := &s.tally.totals, &s.tally.last
	refused := last.decisions[scupper.EventRefused] + last.decisions[scupper.EventShadowRefused]
	return Stats{
		Name: s.base.Name, Shadow: s.base.Shadow(),
		Admitted: totals[scupper.EventAdmitted], Refused: totals[scupper.EventRefused], ShadowRefused: totals[scupper.EventShadowRefused],
		InFlight: s.core.InFlight(), Waiting: s.core.Waiting(), Limit: s.core.Limit(), Overloaded: s.core.Overloaded(now),
		Pressure:   float64(refused) / float64(max(1, refused+last.decisions[scupper.EventAdmitted])),
		Throughput: last.finished, Goodput: last.good,
	}
}

// tally counts in all, and by the second.
type tally struct {
	totals        guard.Tally
	ends          time.Duration // the current second
	current, last second
}

type second struct {
	decisions      guard.Tally
	finished, good int
}

func (t *tally) advance(now time.Duration) {
	if now < t.ends {
		return
	}
	if t.last, t.current = t.current, (second{}); now >= t.ends+time.Second {
		t.last = second{}
	}
	t.ends = now.Truncate(time.Second) + time.Second
}

func (t *tally) decided(now time.Duration, kind scupper.EventKind) {
	t.advance(now)
	t.totals[kind]++
	t.current.decisions[kind]++
}

func (t *tally) finished(now time.Duration, outcome overload.Outcome) {
	t.advance(now)
	if outcome != overload.Unmeasured {
		t.current.finished++
	}
	if outcome == overload.Served {
		t.current.good++
	}
}
