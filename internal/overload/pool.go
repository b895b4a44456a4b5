package overload

import (
	"time"

	"github.com/scupper-go/scupper/internal/backoff"
)

// timeoutsRest keeps a service that is merely slower than its clients' patience
// from being tested again and again.
const timeoutsRest = 30 * time.Second

// poolGate limits the requests in flight on the routes that are queueing for
// something, such as a database pool. They share one limit, since they probably
// share the pool: limits of their own would each see the others' queue.
type poolGate struct {
	limit
	routes routes
	held   int // by the gated routes

	// rest watches the routes that are not gated, together, for a queue that is
	// spread too thinly to show on any one.
	rest         ramp
	restInFlight int

	nextWriteOff time.Duration
	restUntil    time.Duration // for timeouts, unless nothing at all is served
	settledAt    time.Duration // for those too
	nextResume   time.Duration
}

func (g *poolGate) open() bool { return g.allows(g.held) }

func (g *poolGate) start(t *Ticket, now time.Duration) {
	r := t.route
	r.inFlight++
	r.young++
	t.generation, t.cohort = r.generation, 0
	if r.gated {
		g.held++
		t.cohort = g.reading.admit(now, int(g.size))
	} else {
		g.restInFlight++
	}
}

func (g *poolGate) finish(t *Ticket, now time.Duration, outcome Outcome) {
	r, latency := t.route, now-t.started
	g.vacate(t)
	if r.gated && t.cohort == g.reading.cohort {
		g.reading.finish(latency, r.usual, outcome)
	}
	if outcome == Unmeasured {
		return
	}
	r.sample(now, latency)
	if outcome == Served {
		r.succeeded(now, latency)
	}
	if r.gated {
		if g.stalled && outcome == Served && latency.Seconds() < tooFast.over(r.usual.Seconds()) {
			g.resume(now)
		}
		return
	}
	own := r.ramp.add(now, latency, outcome == Late, r.inFlight)
	shared := g.rest.add(now, latency, outcome == Late, g.restInFlight)
	switch {
	case g.credible(own, now):
		if own.before > 0 {
			r.usual = min(r.usual, own.before)
		}
		g.gate(now, own, r)
	case g.on() && !g.trial() && r.congested():
		g.gate(now, finding{kind: steep, rate: r.rate(now)}, r)
		r.paroleAt = now + backoff.Doubled(time.Second/2, time.Minute, r.paroles)
		r.paroles++
	case g.credible(shared, now):
		g.gateSlowed(now, shared)
	}
}

func (g *poolGate) vacate(t *Ticket) {
	r := t.route
	r.inFlight--
	if !r.gated {
		g.restInFlight--
	}
	switch r.generation - t.generation {
	case 0:
		r.young--
	case 1:
		r.old--
	default:
		return
	}
	if r.gated {
		g.held--
	}
}

func (g *poolGate) credible(f finding, now time.Duration) bool {
	return f.kind != nothing && (f.kind != timeouts || now >= g.restUntil || f.rate == 0 && now >= g.settledAt)
}

// gateSlowed gates the routes that can explain a finding about all of them.
func (g *poolGate) gateSlowed(now time.Duration, f finding) {
	var slowed []*route
	var share, all float64
	least := f.latency
	for _, r := range g.routes.all {
		if r.gated {
			continue
		}
		all += r.rate(now)
		if r.slowed(f.before) || f.kind == timeouts && r.recent > f.latency/2 {
			slowed = append(slowed, r)
			share += r.rate(now)
			if r.samples > 0 {
				least = min(least, r.usual)
			}
		}
	}
	if len(slowed) == 0 {
		return
	}
	for _, r := range slowed {
		if r.suspected = r.samples >= recentSamples; !r.suspected { // it has known nothing but the queue
			r.usual, r.earlier = least, [2]time.Duration{least, least}
		}
	}
	share /= all
	f.rate *= share
	f.latency = time.Duration(float64(f.latency) / max(share, 0.1))
	g.gate(now, f, slowed...)
}

func (g *poolGate) gate(now time.Duration, f finding, routes ...*route) {
	held, usual, rate := 0, 0.0, 0.0
	for _, r := range routes {
		r.gate()
		held += r.held()
		g.restInFlight -= r.inFlight
		usual += float64(r.usual) * r.rate(now)
		rate += r.rate(now)
	}
	if !g.on() {
		g.nextWriteOff = now + max(time.Second, 3*f.latency)
	}
	if f.kind == timeouts {
		g.restUntil = now + timeoutsRest
	}
	g.held += held
	g.rest = ramp{began: now}
	if g.engage(now, f, held, time.Duration(usual/rate)); now < g.nextResume {
		g.trials, g.cut = 0, experiment{} // see resume
	}
}

// maintain adjusts the limit, and ends it if it is no longer needed.
func (g *poolGate) maintain(now time.Duration) {
	if !g.on() {
		return
	}
	g.adjust(now)
	if !g.on() || now-g.lastNeeded > idleLife {
		g.release(now)
		return
	}
	// Stalled uploads and hung calls must not hold the gate shut for ever.
	if now >= g.nextWriteOff {
		g.nextWriteOff = now + g.patience()
		for _, r := range g.routes.all {
			if !r.gated {
				continue
			}
			g.held -= r.old
			r.old, r.young = r.young, 0
			if r.generation++; r.paroleAt != 0 && now >= r.paroleAt || r.suspected && r.unhindered() {
				g.held -= r.held()
				g.restInFlight += r.inFlight
				r.recent = r.usual
				r.ungate(now)
			}
		}
	}
}

// resume ends the gate when a dependency that had stopped answering is back to its
// usual speed. Growing from the floor would take many seconds. If it was a queue after
// all, it is found again, and not let off so lightly.
func (g *poolGate) resume(now time.Duration) {
	if g.stalled = false; g.steady > 0 { // it was holding back a flood before the stall
		g.resize(max(g.size, g.steady))
		g.cut, g.blind, g.steady = experiment{}, 0, 0
		return
	}
	if now < g.nextResume {
		return
	}
	for _, r := range g.routes.all {
		if r.gated {
			r.recent = r.usual
		}
	}
	g.nextResume, g.trials = now+timeoutsRest, 0
	g.release(now)
}

func (g *poolGate) release(now time.Duration) {
	if g.trial() { // those whom it delayed may be about to time out
		g.settledAt = now + g.patience()
		g.restUntil = max(g.restUntil, g.settledAt)
	} else {
		g.restUntil = 0
	}
	g.size, g.held, g.rest = 0, 0, ramp{began: now}
	for _, r := range g.routes.all {
		if r.paroles = 0; r.gated {
			r.ungate(now)
			g.restInFlight += r.inFlight
		}
	}
}
