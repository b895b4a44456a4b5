package bulkhead

import (
	"time"

	"github.com/scupper-go/scupper"
)

// searchEvery is how often a party's work is examined while none of it is stuck.
const searchEvery = 25 * time.Millisecond

// capacity returns the number of places that a claim's parties share in one way.
func (b *Bulkhead) capacity(c *claim, way int) int {
	switch {
	case way != byClientInCompartment:
		return b.places.usable(&c.account)
	case c.rule == ruleFleet:
		return c.compartment.fleet.capacity(b.places.FleetMax)
	}
	return b.places.perKey()
}

// rivals returns, for each way, the party that holds far more than the claim's own and whose places
// the claim could use, or nil. It is used with b locked, as is all of this file but recallFor and follow.
func (b *Bulkhead) rivals(c *claim) (rivals [ways]*party) {
	inside := c.rule == ruleFleet || c.compartment != nil && c.compartment.inFlight >= b.places.perKey()
	for way, mine := range c.each {
		if inside && way != byClientInCompartment {
			continue
		}
		top, own := mine.ledger.top, mine.held+mine.waiting
		if c.held { // the place that it holds while it waits for the fleet is of no use yet
			own--
		}
		if way == byKey && top.held <= b.places.Guaranteed {
			continue
		}
		if top.id != mine.id && top.held-top.recalled > 2*own {
			rivals[way] = top
		}
	}
	return rivals
}

// owed reports whether a claim that has no place is kept out by a party with far more than its share,
// so that it should have the next one. Without a queue, it is owed none that it would wait for in vain.
func (b *Bulkhead) owed(c *claim, now time.Time) bool {
	for way, rival := range b.rivals(c) {
		if rival != nil && rival.hogs(b.capacity(c, way), now) && (!rival.wedged || b.config.MaxQueue > 0) {
			return true
		}
	}
	return b.findStuck(c, now) != nil
}

// waitedInVain spares later claims the wait, until the parties that kept c out finish something.
func (b *Bulkhead) waitedInVain(c *claim) {
	for _, rival := range b.rivals(c) {
		if rival != nil && time.Since(rival.finished) > owedWait {
			rival.wedged = true
		}
	}
}

// findStuck returns the work that is most overdue of all that may be recalled for c, or nil.
func (b *Bulkhead) findStuck(c *claim, now time.Time) *watch {
	for way, rival := range b.rivals(c) {
		if rival == nil || now.Before(rival.nextSearch) {
			continue
		}
		var (
			worst   *watch
			longest time.Duration
		)
		capacity := b.capacity(c, way)
		hog, blocking := rival.hogs(capacity, now), rival.blocks(capacity, now)
		for w := range b.watched {
			if w.parties[way] != rival || !b.mayYield(w, c, now) {
				continue
			}
			if overdue := w.overdue(hog, blocking, now); overdue >= longest {
				worst, longest = w, overdue
			}
		}
		if worst != nil {
			return worst
		}
		rival.nextSearch = now.Add(searchEvery)
	}
	return nil
}

// mayYield reports whether w's place may go to c. A client that hogs the bulkhead cannot take another's
// place by calling a host that has few, nor a host that hogs it by being called for a new client.
func (b *Bulkhead) mayYield(w *watch, c *claim, now time.Time) bool {
	for way, mine := range c.each {
		if w.parties[way] != mine && mine == mine.ledger.top && mine.held > 1 && mine.hogs(b.capacity(c, way), now) {
			return false
		}
	}
	return true
}

// recallFor ends some stuck work to make a place for c, unless the last that it ended still holds its
// own or c's waiter, if it has one, waits no longer. It returns the work that it ended last.
func (b *Bulkhead) recallFor(c *claim, me *waiter, last *watch) *watch {
	b.mu.Lock()
	var victim *watch
	if (last == nil || last.gone) && (me == nil || !me.removed) {
		victim = b.choose(c, me)
	}
	b.mu.Unlock()
	if victim == nil {
		return last
	}
	victim.interrupt()
	b.report(victim.ctx, scupper.Event{Kind: scupper.EventRefused, Key: victim.key, Reason: scupper.ReasonRecalled, Rule: ruleShare}, 0, nil, nil)
	return victim
}

// choose marks the work that is to be ended for c and returns it, or nil.
func (b *Bulkhead) choose(c *claim, me *waiter) *watch {
	if me != nil { // a claim's own wait is not held against it
		me.queued(-1)
		defer me.queued(1)
	}
	now := time.Now()
	victim := b.findStuck(c, now)
	if victim == nil || !victim.recall(now) {
		return nil
	}
	delete(b.watched, victim)
	for _, party := range victim.each {
		party.recalled++
	}
	b.recalled++
	return victim
}

// follow makes a claim's work one that can be recalled.
func (b *Bulkhead) follow(c *claim, w *watch) {
	w.key, w.account = c.key, c.account
	b.mu.Lock()
	defer b.mu.Unlock()
	c.watch = w
	b.watched[w] = struct{}{}
}

// forget notes that watched work has given up its place, and reports whether it was told to.
func (b *Bulkhead) forget(w *watch) (recalled bool) {
	_, kept := b.watched[w]
	if !kept {
		for _, party := range w.each {
			party.recalled--
		}
	}
	delete(b.watched, w)
	w.gone = true
	return !kept
}
