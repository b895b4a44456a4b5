package overload

import (
	"math"
	"time"
)

const (
	// trialRest is how long there are no trials after one that showed no queue.
	trialRest = 4 * time.Second

	// stallRest is how long timeouts are taken for a queue, after they were taken for a stall.
	stallRest = 30 * time.Second
)

// testify has a witness hear of a request. If that shows a queue, the windows are cut, and the suspects
// get one: at once if they have surged, and otherwise on trial.
func (c *Core) testify(w *witness, now, started time.Duration, overdue bool) {
	convinced := w.hear(now, started, overdue)
	for _, l := range c.lanes {
		if convinced {
			l.window.harm(now, started, l.slowLights > 0)
		} else if l.window.stage == containing && l.window.witness == w && w.content() && len(l.waiting) > 0 && now >= c.doubtUntil {
			l.window.widen(now, 0.1)
		}
	}
	if !convinced {
		return
	}
	for _, s := range c.suspects(now) {
		if s.surged {
			c.gate(s, w, now, w.onTime)
		} else if c.laneOf(s.group).window.stage <= holding && now >= c.nextTrial {
			c.try(s, now)
		}
	}
}

// try starts a trial of a suspect whose latest requests have been slow enough for that to be worth its delay.
func (c *Core) try(s *suspect, now time.Duration) {
	var latest moments
	for _, t := range c.history {
		if t.ended != 0 && now-t.ended < recentMemory && s.has(t.kind) && !s.costs.dwarf(t.kind.cost()) {
			latest.add(t.age(now).Seconds())
		}
	}
	if latest.count >= 8 && latest.mean() > longWait.Seconds() {
		l := c.open(s.group, now)
		l.window = tryWindow(now, l.running(), latest)
	}
}

// hold lets a surge in by steps, so that little of it is in by the time that it is known for a flood.
// That is worth its delay only if there are regulars to protect, or the cores are being hogged.
func (c *Core) hold(now time.Duration) {
	hogged := c.cpu.hogged(now) > preempted
	if now < c.nextHold || !hogged && c.usuallyWitnessed < 1 {
		return
	}
	for _, s := range c.suspects(now) {
		if s.surged && !c.laneOf(s.group).gated() && !c.waitsForCores(s) && (!hogged || c.pilingUp(s, now)) {
			l := c.open(s.group, now)
			l.window = holdWindow(now, &c.witness, max(l.running(), 1))
			if hogged {
				l.window.size = max(l.window.size, float64(c.Procs))
			}
		}
	}
}

// waitsForCores reports whether a suspect's requests are quick, and are held by the CPU gate already.
// A hold would only stop their room from refusing.
func (c *Core) waitsForCores(s *suspect) bool {
	return s.costs.mean() < preempted.Seconds() && len(c.laneOf(s.group).waiting) > len(c.running) && len(c.running) <= 2*c.Procs+2
}

// pilingUp reports whether most of a suspect's latest requests have yet to finish.
func (c *Core) pilingUp(s *suspect, now time.Duration) bool {
	finished := 0.0
	for _, t := range c.history[max(len(c.history)-256, 0):] {
		if t.ended != 0 && s.has(t.kind) && !s.costs.dwarf(t.cost) && now-t.started < longWait {
			finished++
		}
	}
	return s.costs.count > max(finished, float64(c.Procs))
}

// findQueues gives a window to the suspects whose own requests show a queue, or are timing out.
// Unless demand has surged, it takes a second ramp after the first, since a step to a higher latency looks like one.
func (c *Core) findQueues(now time.Duration) {
	for _, s := range c.suspects(now) {
		first := &c.lanes[side(s.regular)].ramp
		after := *first
		if s.surged || now-after.since > 8*after.limit {
			after = ramp{}
		}
		share := 1.5
		if (s.surged || c.Overloaded(now)) && now-c.lastBacklog > longWait {
			share = 0.3
		}
		switch found := findRamp(c.history, s.has, after, now); {
		case found.limit > 0 && s.surged, found.limit > 2*longWait && after.limit > 0 && c.fallingBehind(s, now, after.since):
			c.gate(s, nil, now, found.since).prompt = found.limit * 2 / 3
		case found.limit > 0:
			*first = found
		case s.timeouts > 4+share*s.answers:
			c.gate(s, nil, now, 0).stalled = !s.surged && now >= c.nextStall
		}
	}
}

// fallingBehind reports whether a suspect's requests have lately been ending much more slowly than they began.
// They nearly keep up when a healthy dependency slows down.
func (c *Core) fallingBehind(s *suspect, now, since time.Duration) bool {
	since = max(since, now-MaxWait/2)
	var began, ended float64
	for _, t := range c.history {
		if s.has(t.kind) && t.admitted > since {
			began++
		}
		if s.has(t.kind) && t.ended > since {
			ended++
		}
	}
	return ended < 0.75*began-math.Sqrt(began)
}

// gate gives a suspect a proven window, for a queue that began at some time.
func (c *Core) gate(s *suspect, w *witness, now, since time.Duration) *window {
	l := c.laneOf(s.group)
	if !l.window.proven() {
		l = c.open(s.group, now)
		l.window = provenWindow(now, w, l.running(), c.levelAt(s, l, since))
		l.window.ramped = w == nil
	}
	return &l.window
}

// levelAt returns how many of a suspect's requests were running at some time.
func (c *Core) levelAt(s *suspect, l *lane, at time.Duration) float64 {
	level := l.untracked
	for _, t := range c.history {
		if t.admitted <= at && (t.ended == 0 || t.ended > at) && s.has(t.kind) && !l.costs.dwarf(t.kind.cost()) {
			level++
		}
	}
	return float64(max(level, 1))
}

// Forewarn holds strangers back from the start, as other replicas are overloaded.
func (c *Core) Forewarn(now time.Duration) {
	if l := c.lanes[0]; !c.gated() {
		c.alert(now)
		c.open(l.group, now).window = provenWindow(now, nil, spare, spare)
		l.window.steer(now)
		l.overloadedUntil, c.forewarned = now, true
		c.noteTrouble(now)
	}
}
