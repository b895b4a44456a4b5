package breaker

import (
	"cmp"
	"errors"
	"sync"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/evict"
	"github.com/scupper-go/scupper/internal/guard"
)

const (
	// maxHeld bounds the clients of one circuit that have gates of their own.
	maxHeld = 16

	// servedMemory is how long one client's success shows that the dependency works.
	servedMemory = time.Minute
)

// circuit is the state of one key. When its history trips, it opens a gate for each of
// the few clients to blame or, if the trouble is everyone's, the shared gate.
type circuit struct {
	*policy
	breaker *Breaker
	key     string

	mu      sync.Mutex
	serial  uint64 // of the latest call
	lastUse time.Duration
	counts  guard.Tally

	history   history
	pace      pace
	watch     watch
	nextSweep time.Duration
	cutBodies bool // a response has broken off lately, so headers alone are no success

	forced State // StateClosed if it is not forced
	shared gate
	held   map[clientID]*gate

	lead     *gate    // the gate that speaks for the circuit, as no other client is being served
	served   clientID // the last client to succeed while anything was wrong
	servedAt time.Duration
	shown    State // as last reported
	changes  []scupper.Event
}

// quiet reports whether no gate is in use, so that it does not matter who calls.
func (c *circuit) quiet() bool { return c.shared.machine == nil && len(c.held) == 0 }

// now is exact unless the circuit is quiet.
func (c *circuit) now() time.Duration {
	if c.quiet() {
		return c.breaker.clock.coarse()
	}
	return c.breaker.clock.exact()
}

func (c *circuit) slowCall() time.Duration {
	if c.SlowCall != 0 {
		return c.SlowCall
	}
	return c.pace.slowCall()
}

func (c *circuit) overdue() time.Duration { return cmp.Or(c.SlowCall, c.pace.overdue()) }

// admit returns a probe or a Retry-After if a gate is not closed to the caller.
func (c *circuit) admit(from caller, now time.Duration) (*probe, time.Duration) {
	who := from.id()
	switch own := c.held[who]; {
	case own != nil && own.machine != nil:
		c.expireProbes(own, now)
		if own.machine == nil {
			return c.admit(from, now)
		}
		return own.admit(who, now)
	case c.shared.machine == nil:
		return nil, 0
	case c.shared.isProbing(who):
		return nil, halfOpenRetry
	}
	return c.shared.admit(who, now)
}

// advance makes the changes that are due to the passing of time.
func (c *circuit) advance(now time.Duration) {
	if now >= c.nextSweep {
		c.sweep(now)
	}
	if c.shared.machine != nil {
		c.expireProbes(&c.shared, now)
	}
	if c.lead != nil {
		c.expireProbes(c.lead, now)
	}
}

// sweep counts the calls that have become overdue, and forgets old trouble.
func (c *circuit) sweep(now time.Duration) {
	limit := c.overdue()
	c.nextSweep = now + min(limit, minSlow)/4
	for a, bit := c.watch.oldest(); bit != 0; a, bit = c.watch.oldest() {
		if now <= a.began+limit {
			c.nextSweep = min(c.nextSweep, a.began+limit)
			break
		}
		c.watch.stop(bit, a.serial)
		c.history.flights.land(a.serial)
		if c.heeds(&a) && c.history.addBad(c.policy, tally{calls: 1, slow: 1}, a.caller.id(), a.began, now) {
			c.history.run.hanging++
		}
	}
	c.history.flights.age(c.serial, limit, now)
	c.review()
	for who, g := range c.held {
		if g != c.lead && len(g.running) == 0 && now-g.until > max(c.MaxOpenFor, servedMemory) {
			delete(c.held, who)
		}
	}
	c.cutBodies = c.cutBodies && (!c.quiet() || c.history.window.bad())
}

// heeds reports whether a call belongs in the history. It does not if one of its gates
// has opened since it began.
func (c *circuit) heeds(a *attempt) bool {
	return c.shared.passed(a.serial) && (len(c.held) == 0 || c.held[a.caller.id()].passed(a.serial))
}

// review opens a gate if the history calls for it.
func (c *circuit) review() {
	if !c.history.window.bad() || !c.history.trips(c.policy) {
		return
	}
	why := "too many calls failed or were slow"
	if c.history.run.hanging > 0 {
		why = "calls are hanging"
	}
	now := c.breaker.clock.exact()
	culprits := c.history.culprits()
	var unserved []clientID
	if len(culprits) == 0 {
		c.openForAll(why, now)
	} else {
		unserved = c.history.failing()
	}
	for _, who := range culprits {
		c.hold(who, why, now)
	}
	c.history = history{flights: flightsSince(c.serial), lastGood: c.history.lastGood, unserved: unserved}
}

func (c *circuit) openForAll(why string, now time.Duration) {
	c.shared.open(c.policy, why, now)
	c.release()
}

// release drops the clients' own gates, with their probes, and the calls being watched.
func (c *circuit) release() {
	for _, g := range c.held {
		g.running = nil
	}
	c.held, c.lead, c.watch = nil, nil, watch{}
}

// hold opens a gate for one client.
func (c *circuit) hold(who clientID, why string, now time.Duration) {
	g := c.held[who]
	if g == nil {
		if c.held == nil {
			c.held = map[clientID]*gate{}
		} else if len(c.held) >= maxHeld {
			evict.Cheapest(c.held, func(g *gate) float64 { return float64(g.until) }).running = nil
		}
		g = new(gate)
		c.held[who] = g
	}
	g.open(c.policy, why, now)
	if now-c.servedAt > servedMemory || !c.held[c.served].passed(c.serial+1) {
		c.lead = g
	}
}

// reset forgets every call, and forces the state unless that is StateClosed.
func (c *circuit) reset(state State) {
	c.release()
	c.forced, c.shared = state, gate{since: c.serial}
	c.history, c.pace, c.servedAt = history{flights: flightsSince(c.serial)}, pace{}, 0
}

// show works out the circuit's state, and queues an event if it has changed.
func (c *circuit) show() {
	g := &c.shared
	if c.lead != nil && g.machine == nil {
		g = c.lead
	}
	state := cmp.Or(c.forced, g.state())
	if state == c.shown {
		return
	}
	event := scupper.Event{Kind: scupper.EventStateChanged, Key: c.key, From: c.shown.eventName(), To: state.eventName()}
	if state == StateOpen {
		event.Duration, event.Err = g.openFor, errors.New(g.why)
	}
	c.shown = state
	c.changes = append(c.changes, event)
}

// unlock releases the lock, and then reports the changes made under it.
func (c *circuit) unlock() {
	if c.shown == StateClosed && c.forced == StateClosed && c.quiet() && c.changes == nil {
		c.mu.Unlock()
		return
	}
	c.show()
	changes := c.changes
	c.changes = nil
	c.mu.Unlock()
	for i := range changes {
		c.breaker.base.Emit(changes[i])
	}
}
