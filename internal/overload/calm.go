package overload

import "time"

// spare is how many requests beyond what is ordinary may run before they are watched.
const spare = 6

// Enter admits a request without the lock, if the process is calm. Otherwise the caller
// takes the lock and calls [Core.Arrive].
func (c *Core) Enter(t *Ticket, now time.Duration) bool {
	if !c.calm.Load() || int64(now) > c.cpu.shuts.Load() || t.hopeless(now) {
		return false
	}
	t.arrived = now
	if c.takeSeat(t, now) {
		return true
	}
	if c.surging(t) {
		return false
	}
	c.begin(t, now)
	return true
}

// Exit ends a request that Enter admitted, without the lock. If it reports false, the caller
// takes the lock and calls [Core.Finish].
func (c *Core) Exit(t *Ticket, now time.Duration, outcome Outcome) bool {
	if t.seat != nil && c.leaveSeat(t, now, outcome) {
		return true
	}
	if t.tracked || outcome == Late || !c.calm.Load() {
		return false
	}
	c.end(t, now, outcome)
	return true
}

// surging notes whether a request is beyond what is ordinary for its kind, and reports whether too many are.
func (c *Core) surging(t *Ticket) bool {
	t.excess = int64(t.kind.inFlight()) >= t.kind.ordinary.Load()
	return t.excess && c.excess.Load() >= c.allowance.Load()
}

func (c *Core) begin(t *Ticket, now time.Duration) {
	t.Verdict, t.admitted, t.started = Admitted, now, now
	t.kind.started.Add(1)
	if t.excess {
		c.excess.Add(1)
	}
	if t.Priority > 0 && t.kind.regular() && int64(now+time.Second) > c.favouredUntil.Load() {
		c.favouredUntil.Store(int64(now + 2*time.Second))
	}
}

func (c *Core) end(t *Ticket, now time.Duration, outcome Outcome) {
	t.ended = now
	t.kind.ended.Add(1)
	if t.excess {
		c.excess.Add(-1)
	}
	if outcome < Late {
		t.kind.sample(sampleOf(t.age(now), outcome == Served))
	}
	if outcome == Served {
		c.enrol(t, now)
	}
}

// enrol starts the probation of a stranger who has been served in calm times.
func (c *Core) enrol(t *Ticket, now time.Duration) {
	if !t.kind.regular() && c.trouble.Load() == 0 {
		c.regulars.enrol(t.Client, now)
	}
}

// settle opens the calm path again, if there is nothing left to watch.
func (c *Core) settle(now time.Duration) {
	if !c.calm.Load() && !c.watching(now) {
		c.watched, c.history, c.suspectsNow = nil, nil, nil
		c.calm.Store(!c.ceiling.on())
	}
}
