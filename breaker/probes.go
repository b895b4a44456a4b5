package breaker

import (
	"cmp"
	"time"
)

const (
	// clientPatience is how long a probe's client may keep its place from others.
	clientPatience = time.Second

	// maxPlaceless bounds the probes that go on after losing their places.
	maxPlaceless = 64

	badProbes = "the probes failed or were slow"
)

// admit returns the gate that the caller's call is to probe, or else a Retry-After. It returns
// neither if no gate is in the caller's way.
func (c *circuit) admit(from *caller, now time.Duration) (*gate, time.Duration) {
	who := from.id()
	g := c.held[who]
	if g != nil {
		c.expireProbes(g, now)
	}
	if g == nil || g.machine == nil {
		g = &c.shared
	}
	switch state := g.state(); {
	case state == StateClosed:
		return nil, 0
	case state == StateOpen:
		return nil, max(g.until-now, 1)
	case !c.hasPlace(g, who, now):
		return nil, halfOpenRetry
	}
	return g, 0
}

// hasPlace reports whether a half-open gate wants a probe from a client. The shared gate takes
// one at a time from each.
func (c *circuit) hasPlace(g *gate, who clientID, now time.Duration) bool {
	places := g.needs(c.policy)
	for _, probe := range g.probes.all() {
		if g == &c.shared && probe.caller.id() == who {
			return false
		}
		if probe.keepsPlace(now) {
			places--
		}
	}
	return places > 0 && g.probes.count() < c.Probes+maxPlaceless
}

// keepsPlace reports whether others must wait for a probe. They need not once it has gone on
// for long at its client's pace, in either direction. Its verdict still counts, since every
// client may be slow.
func (fl *flight) keepsPlace(now time.Duration) bool {
	if fl.uploading || fl.answered {
		return now-fl.admitted <= clientPatience
	}
	return fl.began-fl.admitted <= clientPatience
}

// expireProbes judges the probes of a gate that have run out of time.
func (c *circuit) expireProbes(g *gate, now time.Duration) {
	for slot, probe := range g.probes.all() {
		timeout := cmp.Or(c.ProbeTimeout, max(unknownSlow, 2*c.slowCall()))
		switch took := now - probe.began; {
		case probe.answered:
			if took > timeout { // it is a stream
				c.probed(g, slot, tally{calls: 1}, now)
			}
		case probe.uploading:
		case g != &c.shared:
			if took > timeout {
				c.hold(probe.caller.id(), "a probe is hanging", now)
			}
		case took > min(timeout, c.overdue()): // others are waiting for its place
			c.probed(g, slot, tally{calls: 1, failed: 1, slow: 1}, now)
		}
	}
}

// probed counts the probe in one of a gate's slots.
func (c *circuit) probed(g *gate, slot int, t tally, now time.Duration) {
	who := g.probes.slots[slot].caller.id()
	g.probes.remove(slot)
	if g == &c.shared {
		c.probedShared(who, t, now)
	} else {
		c.probedAlone(g, who, t, now)
	}
	if g.state() == StateClosed {
		*g = gate{since: c.serial, until: now, openings: g.openings}
		c.pace.suspect = 0
		if g == &c.shared {
			c.lead = nil
		}
	}
}

// probedAlone judges a client's own probes by the rates. gobreaker would reopen on the first
// failure, so one that leaves the rates short of their thresholds is not reported as such.
func (c *circuit) probedAlone(g *gate, who clientID, t tally, now time.Duration) {
	g.probed.add(t)
	if c.probesFailed(g.probed) {
		c.hold(who, badProbes, now)
	} else {
		g.report(nil)
	}
}

// probedShared lets no one client decide for the rest. One whose probe goes badly gets a gate
// of its own, and it takes a second such client to reopen.
func (c *circuit) probedShared(who clientID, t tally, now time.Duration) {
	g := &c.shared
	if !t.bad() {
		g.report(nil)
		if c.Probes >= crowd && g.needs(c.policy) == 1 && g.probes.count() > 0 {
			g.report(nil) // the last could not change the verdict
		}
		return
	}
	if c.held[who] == nil { // it has not been held since this opening
		g.probed.add(t)
	}
	if g.probed.calls > 1 && c.probesFailed(g.probed) {
		c.openForAll(badProbes, now)
	} else {
		c.hold(who, badProbes, now)
	}
}

// abandon gives back the place of a probe that ended with no verdict.
func (c *circuit) abandon(call *call, v verdict, now time.Duration) {
	call.gate.probes.remove(call.slot)
	if call.gate == &c.shared && c.Probes < crowd && v != refusal { // or it could take a needed place again and again
		c.hold(call.caller.id(), "a probe was abandoned", now)
	}
}
