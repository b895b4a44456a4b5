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
	window   window
	run      run
	lastGood time.Duration // when the latest quick success began
	blamed   []clientID    // the clients of the latest bad calls, oldest first
	failing  []clientID    // up to a crowd of the clients with bad calls since the last good one
}

// overdueCall is how a call counts from the moment that it is overdue.
var overdueCall = tally{calls: 1, slow: 1}

// addOverdue counts a call as slow without waiting for its answer.
func (h *history) addOverdue(p *policy, a *attempt, now time.Duration) {
	h.window.add(p, overdueCall, now)
	h.blame(a)
	if a.began >= h.lastGood {
		h.run.hanging++
	}
}

// answered notes that an overdue call hangs no longer.
func (h *history) answered(a *attempt) {
	if h.run.hanging > 0 && a.began >= h.lastGood {
		h.run.hanging--
	}
}

// add counts a call that has been answered.
func (h *history) add(p *policy, call *call, t tally, now time.Duration) {
	news := t.minus(call.counted)
	h.window.add(p, news, now)
	if news.bad() {
		h.blame(&call.attempt)
	}
	if !t.bad() {
		h.endRun(call.began)
	} else if call.began >= h.lastGood {
		h.run.add(p, t, call.began, now)
	}
}

// addSuccesses counts n quick successes, of which the latest began at lastGood.
func (h *history) addSuccesses(p *policy, n int, lastGood, now time.Duration) {
	if p.WindowTime > 0 {
		h.window.add(p, tally{calls: n}, now)
	} else { // the window rolls by one call at a time
		for range min(n, p.WindowCalls) {
			h.window.add(p, tally{calls: 1}, now)
		}
	}
	h.endRun(lastGood)
}

// endRun notes when a quick success began.
func (h *history) endRun(began time.Duration) {
	h.run, h.failing, h.lastGood = run{}, h.failing[:0], max(h.lastGood, began)
}

// blame notes the client of a bad call.
func (h *history) blame(a *attempt) {
	who := a.caller.id()
	h.blamed = append(h.blamed[max(len(h.blamed)+1-maxBlamed, 0):], who)
	if a.began >= h.lastGood && len(h.failing) < crowd && !slices.Contains(h.failing, who) {
		h.failing = append(h.failing, who)
	}
}

// trips reports whether the window or the run is bad enough to open the circuit.
//
// Failures often come back sooner than successes, and would at first be all there is
// to see. So the calls in flight get the benefit of the doubt.
func (h *history) trips(p *policy, inFlight int) bool {
	w := h.window.tally
	return p.Failures > 0 && w.failed >= p.Failures ||
		w.calls >= p.MinCalls && p.ratesReached(w, min(w.calls+inFlight, p.mostCalls())) ||
		h.run.weight(p, inFlight)+rounding >= 1
}

// culprits returns the few clients that made the bad calls, or none if the trouble
// is everyone's.
func (h *history) culprits() (culprits []clientID) {
	if len(h.failing) >= crowd {
		return nil
	}
	bad := min(max(h.window.failed, h.window.slow, h.run.ended+h.run.hanging), len(h.blamed))
	byClient := map[clientID]int{}
	for _, who := range h.blamed[len(h.blamed)-bad:] {
		byClient[who]++
	}
	for who, n := range byClient {
		if 4*n >= bad && (n > 1 || bad < crowd) {
			culprits = append(culprits, who)
		}
	}
	return culprits
}

// run is the bad calls that began after the last good one.
type run struct {
	hanging int  // calls that are overdue and still unanswered
	crowded bool // a guard further in has refused a call, so few more can hang

	ended       int
	endedWeight float64
	from, to    time.Duration // when the first of those began, and the last ended
}

func (r *run) add(p *policy, t tally, began, now time.Duration) {
	if r.ended == 0 {
		r.from = began
	}
	r.ended, r.to = r.ended+1, now
	if t.failed > 0 {
		r.endedWeight += p.failedWeight
	} else {
		r.endedWeight += p.slowWeight
	}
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
	if r.ended > inFlight && r.to-r.from >= minRun {
		weight += r.endedWeight * float64(r.ended-inFlight) / float64(r.ended)
	}
	return weight
}
