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

	opening opening // only while the limit is off

	// rest watches the routes that are not gated, together, for a queue that is
	// spread too thinly to show on any one.
	rest         ramp
	restInFlight int

	nextWriteOff time.Duration
	restUntil    time.Duration // for timeouts, unless nothing at all is served
	settledAt    time.Duration // for those too
	nextResume   time.Duration
	lastSurge    time.Duration
}

func (g *poolGate) open(t *Ticket) bool {
	if t.Favoured {
		return g.allows(g.held - g.reserve.headroom())
	}
	return g.allows(g.held) && g.opening.open()
}

// holds reports whether t is subject to the gate.
func (g *poolGate) holds(t *Ticket) bool { return t.route.gated || g.opening.holds(t) }

// unproven reports whether those that wait do so on no more than a suspicion.
func (g *poolGate) unproven() bool { return g.trial() || g.opening.route != nil }

func (g *poolGate) start(t *Ticket, now time.Duration) {
	r := t.route
	r.inFlight++
	r.young++
	t.generation, t.cohort = r.generation, 0
	if g.opening.route != nil {
		g.opening.start(t, now)
	}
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
	if r.gated && outcome == Late && g.reading.admitted > 0 {
		g.reading.timeouts++
	}
	if g.opening.route != nil {
		g.opening.finish(t, now, outcome)
	}
	if outcome == Unmeasured {
		return
	}
	if (t.Favoured || !r.gated && g.reserve.probed(now)) && outcome == Served && g.on() && !g.trial() {
		g.favour(t, now)
	}
	r.sample(now, latency, g.mayHaveQueued(t))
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
	case g.on() && !g.trial() && !t.Favoured && r.congested() && !g.reserve.settling(t):
		g.gate(now, finding{kind: steep, rate: r.rate(now)}, r)
		r.paroleAt = now + backoff.Doubled(time.Second/2, time.Minute, r.paroles)
		r.paroles++
	case g.credible(shared, now) && !shared.noisy && g.opening.route == nil: // its rise in flight may be another route's
		g.gateSlowed(now, shared)
	}
}

// mayHaveQueued reports whether t's latency is suspect, though its route is not gated.
func (g *poolGate) mayHaveQueued(t *Ticket) bool {
	return g.on() && (t.Favoured || g.reserve.settling(t)) || g.opening.grownBy(t.started) && t.route != g.opening.route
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

// maintain adjusts the limit, and ends it if it is no longer needed.
func (g *poolGate) maintain(now time.Duration, waiting int) {
	if g.opening.route != nil {
		g.widen(now, waiting)
	}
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
		g.cut, g.blind, g.steady, g.reserve.since = experiment{}, 0, 0, max(g.reserve.since, now)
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
			r.habit = habit{shift: now} // what it had in flight was a queue
			r.ungate(now)
			g.restInFlight += r.inFlight
		}
	}
}
