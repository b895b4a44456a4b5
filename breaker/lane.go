package breaker

import (
	"slices"
	"sync"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/stripe"
)

const (
	// busyStarts in one tick of the clock earn a circuit its lanes.
	busyStarts = 16

	// quickCall is the longest success that a lane takes. Such calls do not move the slow threshold.
	quickCall = minSlow / slowFactor
)

// lane is one stripe of a busy and healthy circuit. It starts calls and counts their quick successes under a
// lock of its own, so that cores share no memory. Everything else takes the circuit's lock, which first folds
// in what the lanes have counted. So each decision is made on all the calls so far.
//
// A lane is open for one tick of the clock at a time. While it is closed, the circuit's lock guards its flights.
type lane struct {
	mu     sync.Mutex
	tick   time.Duration // the time for which it is open, or zero
	serial uint64        // of its latest call
	used   bool          // it has started a call in this tick

	flights flights
	batch   batch
	_       [64]byte // keeps the next lane off its cache lines
}

// batch is what a lane has counted since it was last folded in.
type batch struct {
	started, succeeded int
	took               time.Duration // by all the successes together
	lastGood           time.Duration // when the latest of them began
	served             caller        // the client of one of them
}

// enter locks the lane, which may be nil, if it is open at the clock's time.
func (l *lane) enter(clock *clock) bool {
	if l == nil {
		return false
	}
	now := time.Duration(clock.cached.Load())
	if now == 0 {
		return false
	}
	l.mu.Lock()
	if l.tick != now {
		l.mu.Unlock()
		return false
	}
	return true
}

// startInLane begins a call without the circuit's lock, if it can.
func (c *circuit) startInLane(call *call, at uint32) bool {
	l := c.lanes[at%stripe.Count].Load()
	if !l.enter(&c.breaker.clock) {
		return false
	}
	l.serial++
	l.batch.started++
	call.serial, call.began = l.serial, l.tick
	call.circuit, call.lane, call.stage = c, l, waiting
	call.slot = l.flights.add(&call.attempt)
	l.mu.Unlock()
	return true
}

// succeedInLane counts a success without the circuit's lock, if it can. The verdict is success or headers.
func (c *circuit) succeedInLane(call *call, v verdict) bool {
	l := call.lane
	if !l.enter(&c.breaker.clock) {
		return false
	}
	took := l.tick - call.began
	if call.stage != waiting || took > c.quick || l.flights.find(call) == nil {
		l.mu.Unlock()
		return false
	}
	l.flights.remove(call.slot)
	call.took, call.counted, call.stage = max(took, 0), tally{calls: 1}, ended
	if v == headers {
		call.stage = sending
	}
	b := &l.batch
	b.succeeded++
	b.took += call.took
	b.lastGood, b.served = max(b.lastGood, call.began), call.caller
	l.mu.Unlock()
	return true
}

// lock takes the circuit's lock and those of its open lanes, and folds in what they have counted.
func (c *circuit) lock() {
	c.mu.Lock()
	succeeded := false
	for _, l := range c.open {
		l.mu.Lock()
		succeeded = succeeded || l.batch.succeeded > 0
		c.fold(l)
	}
	if succeeded {
		c.review()
	}
}

func (c *circuit) fold(l *lane) {
	b := l.batch
	l.batch = batch{}
	if b.started > 0 {
		l.used = true
		c.serial, c.lastUse = max(c.serial, l.serial), max(c.lastUse, l.tick)
		c.counts[scupper.EventAdmitted] += uint64(b.started)
	}
	if b.succeeded == 0 {
		return
	}
	for range min(b.succeeded, paceMemory) {
		c.pace.succeeded(b.took/time.Duration(b.succeeded), &b.served, l.tick)
	}
	c.history.addSuccesses(c.policy, b.succeeded, b.lastGood, l.tick)
	if c.history.window.bad() {
		c.served, c.servedAt = b.served.id(), l.tick
	}
}

// healthy reports whether no number of quick successes could change the circuit's state.
func (c *circuit) healthy() bool {
	w := c.history.window.tally
	return c.quiet() && c.forced == StateClosed && !c.cutBodies && c.pace.known && c.pace.usual <= quickCall &&
		(!w.bad() || w.calls >= c.MinCalls && !c.ratesReached(w, w.calls))
}

// noteStart counts a call that had to take the lock. If there are many, it locks the call's lane for
// [circuit.unlockLanes] to open.
func (c *circuit) noteStart(at uint32, now time.Duration) {
	if now != c.lastUse {
		c.lastUse, c.starts = now, 0
	}
	c.starts++
	if c.starts < busyStarts || !c.healthy() {
		return
	}
	place := &c.lanes[at%stripe.Count]
	if place.Load() == nil {
		place.Store(new(lane))
		c.allLanes = append(c.allLanes, place.Load())
	}
	if l := place.Load(); !slices.Contains(c.open, l) {
		l.mu.Lock()
		l.used = true
		c.open = append(c.open, l)
	}
}

// unlockLanes opens the lanes for the current tick. It closes those that have been idle for a tick, and all
// of them if the circuit needs to see each call.
func (c *circuit) unlockLanes() {
	if len(c.open) == 0 {
		return
	}
	now := time.Duration(c.breaker.clock.cached.Load())
	usable := now != 0 && now < c.nextSweep && c.healthy()
	open := c.open[:0]
	for _, l := range c.open {
		switch {
		case usable && l.tick == now:
			open = append(open, l)
		case usable && l.used:
			open = append(open, l)
			l.tick, l.used = now, false
		default:
			l.tick = 0
		}
		l.serial = c.serial
		l.mu.Unlock()
	}
	c.open = open
}

// eachFlights yields the circuit's own flights, and those of each lane.
func (c *circuit) eachFlights(yield func(*flights) bool) {
	if !yield(&c.flights) {
		return
	}
	for _, l := range c.allLanes {
		if !yield(&l.flights) {
			return
		}
	}
}
