package breaker

import "time"

// openings is a copy of when a circuit's gates stop being open, by which calls are refused without
// its lock. It never changes once it is published.
type openings struct {
	forced bool
	shared time.Duration
	held   map[clientID]time.Duration
}

// publish must be called whenever a gate has opened or been dropped.
func (c *circuit) publish() {
	o := &openings{forced: c.forced == StateForcedOpen, held: make(map[clientID]time.Duration, len(c.held))}
	if c.shared.machine != nil {
		o.shared = c.shared.until
	}
	for who, g := range c.held {
		if g.machine != nil {
			o.held[who] = g.until
		}
	}
	c.openings.Store(o)
}

// openFor returns for how long the caller is sure to be refused. If that is not above zero, only the
// holder of the lock can say.
func (c *circuit) openFor(from *caller) time.Duration {
	o := c.openings.Load()
	if o == nil {
		return 0
	}
	now := c.breaker.clock.exact()
	switch {
	case now >= time.Duration(c.due.Load()):
		return 0
	case o.forced:
		return halfOpenRetry
	case len(o.held) > 0:
		if until, held := o.held[from.id()]; held {
			return until - now
		}
	}
	return o.shared - now
}

// noteDue says when [circuit.advance] next has work to do, and drops openings that are all over.
func (c *circuit) noteDue() {
	if c.openings.Load() == nil {
		return
	}
	if c.quiet() && c.forced != StateForcedOpen {
		c.openings.Store(nil)
	}
	due := c.nextSweep
	if c.shared.probes.count() > 0 || c.lead != nil && c.lead.probes.count() > 0 {
		due = 0
	}
	if c.due.Load() != int64(due) {
		c.due.Store(int64(due))
	}
}
