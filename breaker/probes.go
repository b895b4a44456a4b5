package breaker

import (
	"cmp"
	"slices"
	"time"
)

const badProbes = "the probes failed or were slow"

// expireProbes judges the probes of a gate that have run out of time.
func (c *circuit) expireProbes(g *gate, now time.Duration) {
	timeout := cmp.Or(c.ProbeTimeout, max(unknownSlow, 2*c.slowCall()))
	for _, pr := range slices.Clone(g.running) {
		switch took := now - pr.began; {
		case pr.uploading || !pr.counts():
		case pr.answered:
			if took > timeout { // it is a stream
				c.probed(pr, tally{calls: 1}, now)
			}
		case g != &c.shared:
			if took > timeout {
				c.hold(pr.who, "a probe is hanging", now)
			}
		case took > min(timeout, c.overdue()): // others are waiting for its place
			c.probed(pr, tally{calls: 1, failed: 1, slow: 1}, now)
		}
	}
}

// probed counts a probe. gobreaker would reopen on the first failure, so one that leaves
// the rates short of their thresholds is not reported as such.
func (c *circuit) probed(pr *probe, t tally, now time.Duration) {
	g := pr.gate
	if g == &c.shared {
		c.probedShared(pr, t, now)
	} else {
		g.probed.add(t)
		if c.probesFailed(g.probed) {
			c.hold(pr.who, badProbes, now)
			return
		}
		g.end(pr, nil)
	}
	if g.state() == StateClosed {
		*g = gate{since: c.serial, until: now, openings: g.openings}
		c.pace.suspect = 0
		if g == &c.shared {
			c.lead = nil
		}
	}
}

// probedShared lets no one client decide for the rest. One whose probe goes badly gets a gate
// of its own and gives its place back, and it takes a second such client to reopen.
func (c *circuit) probedShared(pr *probe, t tally, now time.Duration) {
	g := &c.shared
	if !t.bad() {
		g.end(pr, nil)
		if good := int(g.machine.Counts().TotalSuccesses); good > 1 && good == c.Probes-1 && len(g.running) == 1 {
			g.end(g.running[0], nil) // the last could not change the verdict
		}
		return
	}
	if !g.probed.bad() {
		g.excused = pr.who
		g.probed.add(t)
	} else if pr.who != g.excused {
		g.probed.add(t)
		if c.probesFailed(g.probed) {
			c.openForAll(badProbes, now)
			return
		}
	}
	g.end(pr, errIgnored)
	c.hold(pr.who, badProbes, now)
}

// abandon gives back the place of a probe that ended with no verdict.
func (c *circuit) abandon(pr *probe, v verdict, now time.Duration) {
	pr.gate.end(pr, errIgnored)
	if pr.gate == &c.shared && c.Probes < crowd && v != refusal { // or it could take a needed place again and again
		c.hold(pr.who, "a probe was abandoned", now)
	}
}
