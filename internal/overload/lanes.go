package overload

import (
	"slices"
	"time"
)

// maxSplitLanes is the number of lanes at which no more are split off.
const maxSplitLanes = 6

// laneOf returns the lane that a group's requests are in. The first two are shared, by strangers and by regulars.
func (c *Core) laneOf(g group) *lane {
	if g.kind != nil && g.kind.lane != nil {
		return g.kind.lane
	}
	return c.lanes[side(g.regular)]
}

func (c *Core) laneOfKind(k *kind) *lane { return c.laneOf(group{k, k.regular()}) }

// open returns a group's own lane, ready for a window, with the requests that are running counted in it.
func (c *Core) open(g group, now time.Duration) *lane {
	l := c.laneOf(g)
	if from := l; l.group != g {
		l = &lane{group: g, costs: from.costs}
		g.kind.lane, c.lanes = l, append(c.lanes, l)
		c.rehouse(from)
	}
	l.restart(now)
	l.untracked = 0
	for k := range c.kinds.all() {
		if g.has(k) {
			l.untracked += k.inFlight()
		}
	}
	for _, t := range c.running {
		if g.has(t.kind) {
			t.lane.vacate(t)
			t.lane = l
			l.occupy(t, l.roleOf(t, now))
			l.untracked--
		}
	}
	l.untracked = max(l.untracked, 0)
	if g.kind == nil { // most of those are of kinds that have nothing to do with the queue
		l.untracked = min(l.untracked, spare)
	}
	return l
}

// release ends a lane's window, and the lane too if it is one kind's.
func (c *Core) release(l *lane, now time.Duration) {
	for _, t := range l.waiting {
		t.delayed = t.delayed || l.window.stage > holding
	}
	l.window, l.untracked = window{}, 0
	rest := c.lanes[side(l.regular)]
	if l != rest {
		l.kind.lane = nil
		c.lanes = slices.DeleteFunc(slices.Clone(c.lanes), func(other *lane) bool { return other == l })
		c.rehouse(l)
	}
	if !rest.gated() {
		rest.restart(now)
	}
	for _, t := range c.running {
		if t.lane == l {
			l.vacate(t)
			t.lane = rest
		}
	}
}

// rehouse moves the waiting tickets that now belong in another lane.
func (c *Core) rehouse(from *lane) {
	for _, t := range from.extract(func(t *Ticket) bool { return c.laneOfKind(t.kind) != from }) {
		t.lane = c.laneOfKind(t.kind)
		t.lane.add(t)
	}
}

// splitOff gives a lane of its own to a kind that makes up much, but not all, of what a shared lane
// refuses. It may be waiting for another bottleneck than the others.
func (c *Core) splitOff(l *lane, now time.Duration) {
	if l.window.peak == 0 || l.window.cores || !l.overloaded(now) || len(c.lanes) >= maxSplitLanes {
		return
	}
	var all, most, second float64
	var worst *kind
	for k := range c.kinds.all() {
		if refusals := k.refusals.at(now); l.has(k) {
			all, second = all+refusals, max(second, min(most, refusals))
			if refusals > most {
				worst, most = k, refusals
			}
		}
	}
	standsOut := most >= 0.4*all || most >= 0.1*all && most > 4*second
	if most < 8 || !standsOut || all-most < 2 {
		return
	}
	own := c.open(group{worst, l.regular}, now)
	own.window = provenWindow(now, nil, own.running(), own.running())
	own.window.steer(now)
	own.shrunk, own.shedRank, own.overloadedUntil = l.shrunk, l.shedRank, l.overloadedUntil
}

func (c *Core) gated() bool { return slices.ContainsFunc(c.lanes, (*lane).gated) }

func (c *Core) proven() bool {
	return slices.ContainsFunc(c.lanes, func(l *lane) bool { return l.window.proven() })
}

func (c *Core) anyWaiting() bool {
	return slices.ContainsFunc(c.lanes, func(l *lane) bool { return len(l.waiting) > 0 })
}

// Overloaded reports whether requests have lately been shed.
func (c *Core) Overloaded(now time.Duration) bool {
	return slices.ContainsFunc(c.lanes, func(l *lane) bool { return l.overloaded(now) })
}
