package overload

import (
	"slices"
	"time"
)

const (
	// An opening doubles at each step, which is long enough for a canary to come by. It goes
	// slower while it is wary, until its patience ends. Then it hurries, to let thousands in
	// before anyone has waited MaxWait.
	openingStep, waryStep, hurriedStep = 25 * time.Millisecond, 60 * time.Millisecond, 10 * time.Millisecond
	openingPatience                    = 170 * time.Millisecond

	// maxCanaries and maxRounds bound the work of watching.
	maxCanaries, maxRounds = 16, 16

	// Behind a queue nearly every request waits, which chance does not give. So a route's harm
	// counts a run of requests: 1 for each that is delayed, and 2 for each that is held up.
	likelyHarm, sureHarm = 4, 7

	// slowRound is a round's latency, over the first's, that shows a queue.
	slowRound = 1.25
)

// opening lets a surge on one route in by doubling, as TCP's slow start does, and slows
// down if other routes are being held up. A ramp takes three blocks to show, and by then
// a flood has put a second of work in front of the favoured. An opening finds the same
// queue while it is a few requests long.
type opening struct {
	route *route // nil if there is none
	size  int
	clean int // the last size that held up nobody

	began, lastGrowth, lastHarm time.Duration

	rounds   []round
	canaries []*Ticket // in flight, at most one for each other route
	harm     int       // the most that one has come to
}

// round is the requests that take the places added by one doubling, and so are last in any
// queue. The first is those that began the opening.
type round struct {
	wanted, pending, back     int
	lastStart, total, slowest time.Duration
}

// longest is the least that the round's slowest request will have taken.
func (r *round) longest(now time.Duration) time.Duration {
	if r.pending > 0 {
		return max(r.slowest, now-r.lastStart)
	}
	return r.slowest
}

func (o *opening) begin(r *route, now time.Duration) {
	*o = opening{route: r, size: r.inFlight, clean: r.inFlight, began: now, lastGrowth: now, rounds: []round{{pending: r.inFlight, lastStart: now}}}
}

// holds reports whether t must wait its turn.
func (o *opening) holds(t *Ticket) bool { return t.route == o.route && !t.Favoured }

func (o *opening) open() bool { return o.route == nil || o.route.inFlight < o.size }

// grownBy reports whether there is an opening that had grown at the given time.
func (o *opening) grownBy(when time.Duration) bool {
	return o.route != nil && when >= o.began+openingStep
}

func (o *opening) start(t *Ticket, now time.Duration) {
	if t.route != o.route {
		if len(o.canaries) < maxCanaries && !slices.ContainsFunc(o.canaries, func(c *Ticket) bool { return c.route == t.route }) {
			o.canaries = append(o.canaries, t)
		}
	} else if r := &o.rounds[len(o.rounds)-1]; r.wanted > 0 {
		t.round, r.lastStart = uint8(len(o.rounds)-1), now
		r.wanted--
		r.pending++
	}
}

func (o *opening) finish(t *Ticket, now time.Duration, outcome Outcome) {
	latency := now - t.started
	if t.route != o.route {
		// A canary that has been overtaken is slow for reasons of its own.
		o.canaries = slices.DeleteFunc(o.canaries, func(c *Ticket) bool { return c.route == t.route && c.started <= t.started })
		switch r := t.route; {
		case outcome != Served || !o.grownBy(t.started) || !r.delayed(latency):
			r.harm = 0
		case r.heldUp(latency):
			r.harm += 2
			o.harm, o.lastHarm = max(o.harm, r.harm), now
		default:
			r.harm++
		}
		return
	}
	index := 0
	if t.started > o.began {
		if index = int(t.round); index == 0 || index >= len(o.rounds) {
			return
		}
	}
	if r := &o.rounds[index]; r.pending > 0 {
		if r.pending--; outcome == Served {
			r.back++
			r.total, r.slowest = r.total+latency, max(r.slowest, latency)
		}
	}
}

// wary reports whether another route may be waiting behind this one. Of a route that has
// never answered, nothing can be ruled out.
func (o *opening) wary(now time.Duration) bool {
	return now-o.lastHarm < waryStep || slices.ContainsFunc(o.canaries, func(c *Ticket) bool {
		return c.route.delayed(now - c.started)
	})
}

// harmDone adds to the harm that of routes which are piling up behind a canary. One slow
// request alone shows nothing.
func (o *opening) harmDone(now time.Duration) int {
	harm := o.harm
	for _, c := range o.canaries {
		r, age := c.route, now-c.started
		if r.inFlight+r.harm > 1 && r.heldUp(age) && age > min(o.rounds[0].longest(now), waryStep) {
			harm = max(harm, likelyHarm, r.harm+r.inFlight+1)
		}
	}
	return harm
}

// advance doubles the opening when it is time to, unless it has found a queue: the route
// itself has slowed as it grew, and others with it.
func (o *opening) advance(now time.Duration) finding {
	f, harm, wary := o.judge(now), o.harmDone(now), o.wary(now)
	step := openingStep
	switch age := now - o.began; {
	case f.kind != nothing && harm >= sureHarm:
		return f
	case f.kind != nothing && harm >= likelyHarm && age < MaxWait:
		return finding{}
	case harm >= likelyHarm && age < MaxWait:
		step = 2 * waryStep
	case age >= openingPatience:
		step = hurriedStep
	case wary:
		step = waryStep
	}
	if now-o.lastGrowth >= step {
		if !wary && harm == 0 {
			o.clean = o.size
		}
		o.rounds = append(o.rounds, round{wanted: o.size})
		o.size, o.lastGrowth = 2*o.size, now
	}
	return finding{}
}

// judge looks for a round that is slower than the first.
func (o *opening) judge(now time.Duration) finding {
	first := &o.rounds[0]
	if first.back == 0 || first.pending*4 > first.back {
		return finding{}
	}
	for i := range o.rounds[1:] {
		if longest := o.rounds[i+1].longest(now); float64(longest) > slowRound*float64(first.longest(now)+minRise/2) {
			base := first.total / time.Duration(first.back)
			return finding{kind: steep, before: base, latency: longest, rate: float64(o.clean) / base.Seconds()}
		}
	}
	return finding{}
}
