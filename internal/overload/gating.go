package overload

import "time"

// pace begins an opening if t is part of a surge.
func (g *poolGate) pace(t *Ticket, now time.Duration, procs int) {
	if r := t.route; r.habit.surges(now, r.inFlight, procs) && !g.on() && g.opening.route == nil {
		for _, other := range g.routes.all {
			other.harm = 0
		}
		g.opening.begin(r, now)
		g.lastSurge = now
	}
}

// widen takes the opening on, and ends it when nobody needs it or it finds a queue.
func (g *poolGate) widen(now time.Duration, waiting int) {
	o := &g.opening
	r, clean := o.route, float64(o.clean)
	if r.inFlight+waiting < o.size || len(o.rounds) >= maxRounds {
		r.habit.adopt()
		*o = opening{}
	} else if f := o.advance(now); f.kind != nothing {
		r.usual = min(r.usual, f.before)
		g.gate(now, f, r)
		g.reserve.roof, g.reserve.since = clean, now
		g.resize(min(g.size, clean))
	}
}

func (g *poolGate) credible(f finding, now time.Duration) bool {
	return f.kind != nothing && (f.kind != timeouts || now >= g.restUntil || f.rate == 0 && now >= g.settledAt)
}

// gateSlowed gates the routes that can explain a finding about all of them.
func (g *poolGate) gateSlowed(now time.Duration, f finding) {
	var slowed []*route
	var share, all float64
	least, unknown := f.latency, 0
	for _, r := range g.routes.all {
		if r.gated {
			continue
		}
		if all += r.rate(now); r.samples < recentSamples && !r.rising() {
			unknown += r.inFlight
		}
		if r.slowed(f.before) || f.kind == timeouts && r.recent > f.latency/2 {
			slowed = append(slowed, r)
			share += r.rate(now)
			if r.samples > 0 {
				least = min(least, r.usual)
			}
		}
	}
	if len(slowed) == 0 || 2*unknown > g.restInFlight { // a slow route is filling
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
	g.opening = opening{}
	if !g.on() {
		g.nextWriteOff = now + max(time.Second, 3*f.latency)
	}
	if f.kind == timeouts {
		g.restUntil = now + timeoutsRest
	}
	if now-g.lastSurge < time.Second+f.latency { // so it is no stall
		g.nextResume = now + timeoutsRest
	}
	g.held += held
	g.rest = ramp{began: now}
	if g.engage(now, f, held, time.Duration(usual/rate)); now < g.nextResume {
		g.trials, g.cut = 0, experiment{} // see resume
	}
}
