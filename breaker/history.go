package breaker

import (
	"slices"
	"time"
)

const (
	// minRun is how long failures must go on to be more than a blip.
	minRun = time.Second

	// maxBlamed is how many of the latest bad calls say whose trouble it is.
	maxBlamed = 20

	// crowd is how many clients must fail, with no success between them, to show an outage.
	crowd = 3
)

// history is what a circuit has seen since it last tripped. It says when to trip,
// and for whom.
type history struct {
	flights  flights
	window   window
	run      run
	lastGood time.Duration // when the latest quick success began
	blamed   []clientID    // the clients of the latest bad calls, oldest first
	unserved []clientID    // the clients of the bad calls between the last good one and the last trip
}

// run is the bad calls since the last good one.
type run struct {
	tally
	began   time.Duration // when the first began
	latest  time.Duration // when the last was counted
	hanging int           // those of the slow that are still unanswered
	crowded bool          // a guard further in has refused a call, so few more can hang
}

func (h *history) addGood(p *policy, began, now time.Duration) {
	h.window.add(p, tally{calls: 1}, now)
	h.run, h.unserved, h.lastGood = run{}, nil, max(h.lastGood, began)
}

// addBad reports whether the call joined the run, which it does not if one that
// began later has gone well.
func (h *history) addBad(p *policy, t tally, who clientID, began, now time.Duration) bool {
	h.window.add(p, t, now)
	h.blamed = append(h.blamed[max(len(h.blamed)+1-maxBlamed, 0):], who)
	if began < h.lastGood {
		return false
	}
	if h.run.calls == 0 {
		h.run.began = began
	}
	if t.calls == 0 && h.run.slow > 0 { // a call that was counted as slow has now failed
		h.run.slow--
		h.run.calls--
	}
	h.run.latest = now
	h.run.add(tally{1, t.failed, t.slow * (1 - t.failed)})
	return true
}

// trips reports whether the window or the run is bad enough to open the circuit.
//
// Failures often come back sooner than successes, and would at first be all there is
// to see. So the calls in flight get the benefit of the doubt.
func (h *history) trips(p *policy) bool {
	w, inFlight := h.window.tally, h.flights.count()
	return p.Failures > 0 && w.failed >= p.Failures ||
		w.calls >= p.MinCalls && p.ratesReached(w, min(w.calls+inFlight, p.mostCalls())) ||
		h.run.weight(p, inFlight)+rounding >= 1
}

// weight is how far the run has come towards opening the circuit, which it does at 1.
func (r *run) weight(p *policy, inFlight int) (weight float64) {
	if r.hanging > 0 {
		enough := p.HungCalls
		if r.crowded {
			enough = min(enough, 2)
		}
		weight = float64(r.hanging) / float64(enough)
	}
	if ended := r.calls - r.hanging; ended > inFlight && r.latest-r.began >= minRun {
		all := float64(r.failed)*p.failedWeight + float64(r.slow-r.hanging)*p.slowWeight
		weight += all * float64(ended-inFlight) / float64(ended)
	}
	return weight
}

// culprits returns the few clients that made the bad calls, or none if the trouble
// is everyone's.
func (h *history) culprits() (culprits []clientID) {
	if len(h.failing()) >= crowd {
		return nil
	}
	bad := h.latest(max(h.window.failed, h.window.slow, h.run.calls))
	for _, who := range distinct(bad) {
		n := 0
		for _, other := range bad {
			if other == who {
				n++
			}
		}
		if 4*n >= len(bad) && (n > 1 || len(bad) < crowd) {
			culprits = append(culprits, who)
		}
	}
	return culprits
}

// failing returns the clients that have made bad calls since the last good one.
func (h *history) failing() []clientID {
	return distinct(slices.Concat(h.unserved, h.latest(h.run.calls)))
}

// latest returns the clients of the last n bad calls.
func (h *history) latest(n int) []clientID { return h.blamed[max(len(h.blamed)-n, 0):] }

func distinct(clients []clientID) []clientID {
	return slices.Compact(slices.Sorted(slices.Values(clients)))
}
