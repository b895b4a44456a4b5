package breaker

import (
	"cmp"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/evict"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/stripe"
)

const (
	// maxHeld bounds the clients of one circuit that have gates of their own.
	maxHeld = 16

	// servedMemory is how long one client's success shows that the dependency works.
	servedMemory = time.Minute
)

// circuit is the state of one key.
//
// A call waits among the flights until it is answered or overdue, and then goes into the
// history. The pace says how long it may take. When the history trips, the circuit opens a
// gate for each of the few clients to blame or, if the trouble is everyone's, the shared gate.
// The calls that a gate lets through are probes, which count for that gate alone.
type circuit struct {
	*policy
	breaker *Breaker
	key     string

	// These are read without the lock.
	lanes    [stripe.Count]atomic.Pointer[lane] // each is nil until it is needed
	openings atomic.Pointer[openings]
	due      atomic.Int64 // the time from which a refusal must take the lock

	mu      sync.Mutex
	serial  uint64 // of the latest call
	lastUse time.Duration
	starts  int // under the lock, at the time lastUse
	counts  guard.Tally

	allLanes []*lane
	open     []*lane // the holder of the lock holds theirs too

	history   history
	pace      pace
	flights   flights
	nextSweep time.Duration
	cutBodies bool // a response has broken off lately, so headers alone are no success

	forced State // StateClosed if it is not forced
	shared gate
	held   map[clientID]*gate

	lead     *gate    // the gate that speaks for the circuit, as no other client is being served
	served   clientID // the last client to succeed while anything was wrong
	servedAt time.Duration
	shown    State // as last reported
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

// advance makes the changes that are due to the passing of time.
func (c *circuit) advance(now time.Duration) {
	if now >= c.nextSweep {
		c.sweep(now)
	}
	c.expireProbes(&c.shared, now)
	if c.lead != nil {
		c.expireProbes(c.lead, now)
	}
}

// sweep counts the calls that have become overdue, and forgets old trouble.
func (c *circuit) sweep(now time.Duration) {
	c.nextSweep = now + minSlow
	for flights := range c.eachFlights {
		overdue, next := flights.expire(c.overdue(), now)
		c.nextSweep = min(c.nextSweep, next)
		for i := range overdue {
			if c.HungCalls > 0 && c.heeds(&overdue[i]) {
				c.history.addOverdue(c.policy, &overdue[i], now)
			}
		}
	}
	c.review()
	for who, g := range c.held {
		if g != c.lead && g.probes.count() == 0 && now-g.until > max(c.MaxOpenFor, servedMemory) {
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

// hopeful returns how many calls may yet be quick successes.
func (c *circuit) hopeful() (n int) {
	for flights := range c.eachFlights {
		n += flights.count() - flights.lingering
	}
	return n
}

// review opens a gate if the history calls for it.
func (c *circuit) review() {
	if !c.history.window.bad() || !c.history.trips(c.policy, c.hopeful()) {
		return
	}
	why := "too many calls failed or were slow"
	if c.history.run.hanging > 0 {
		why = "calls are hanging"
	}
	now := c.breaker.clock.exact()
	culprits := c.history.culprits()
	c.history = history{lastGood: c.history.lastGood, failing: c.history.failing}
	if len(culprits) == 0 {
		c.openForAll(why, now)
	}
	for _, who := range culprits {
		c.hold(who, why, now)
	}
}

func (c *circuit) openForAll(why string, now time.Duration) {
	c.shared.open(c.policy, why, now)
	c.release()
	c.publish()
}

// release forgets every call, and drops the clients' own gates.
func (c *circuit) release() {
	for _, g := range c.held {
		*g = gate{} // so that its probes no longer count
	}
	c.held, c.lead, c.history = nil, nil, history{}
	for f := range c.eachFlights {
		*f = flights{}
	}
}

// hold opens a gate for one client.
func (c *circuit) hold(who clientID, why string, now time.Duration) {
	g := c.held[who]
	if g == nil {
		if c.held == nil {
			c.held = map[clientID]*gate{}
		} else if len(c.held) >= maxHeld {
			*evict.Cheapest(c.held, func(g *gate) float64 { return float64(g.until) }) = gate{}
		}
		g = new(gate)
		c.held[who] = g
	}
	g.open(c.policy, why, now)
	if now-c.servedAt > servedMemory || !c.held[c.served].passed(c.serial+1) {
		c.lead = g
	}
	c.publish()
}

// reset forgets every call, and forces the state unless that is StateClosed.
func (c *circuit) reset(state State) {
	c.release()
	c.forced, c.shared = state, gate{since: c.serial}
	c.pace, c.servedAt = pace{}, 0
	c.publish()
}

// state returns the circuit's state, and the gate that speaks for it.
func (c *circuit) state() (State, *gate) {
	g := &c.shared
	if c.lead != nil && g.machine == nil {
		g = c.lead
	}
	return cmp.Or(c.forced, g.state()), g
}

// unlock releases the lock, and then reports a change of state, if there has been one.
func (c *circuit) unlock() {
	c.unlockLanes()
	c.noteDue()
	if c.shown == c.forced && c.quiet() {
		c.mu.Unlock()
		return
	}
	state, g := c.state()
	was, openFor, why := c.shown, g.openFor, g.why
	c.shown = state
	c.mu.Unlock()
	if state == was {
		return
	}
	event := scupper.Event{Kind: scupper.EventStateChanged, Key: c.key, From: was.eventName(), To: state.eventName()}
	if state == StateOpen {
		event.Duration, event.Err = openFor, errors.New(why)
	}
	c.breaker.base.Emit(event)
}
