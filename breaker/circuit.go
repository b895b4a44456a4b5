package breaker

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/backoff"
	"github.com/scupper-go/scupper/internal/guard"
)

// circuit is the state of one key.
type circuit struct {
	*policy
	breaker *Breaker
	key     string

	mu      sync.Mutex
	state   State
	era     uint32 // counts changes of state; a result from an earlier one is ignored
	changes []scupper.Event
	lastUse time.Duration
	counts  guard.Tally

	history history
	pace    pace
	watch   watch

	probing   *probing
	openUntil time.Duration
	openings  int           // without a lasting recovery between them
	closedAt  time.Duration // after the last of them
}

// call is a call that a circuit is judging. It is guarded by the circuit's lock.
type call struct {
	circuit *circuit // nil if it is not being judged
	probe   *probe
	began   time.Duration
	era     uint32
	ticket  ticket
}

// halfOpenRetry is the Retry-After while probes are out, or when forced open.
const halfOpenRetry = time.Second

// start begins a call, or returns how long until one could be.
func (c *circuit) start(call *call, shadow bool) (retryAfter time.Duration) {
	c.mu.Lock()
	now := c.now()
	c.lastUse = now
	c.advance(now)
	switch c.state {
	case StateClosed:
		call.circuit, call.era, call.began, call.ticket = c, c.era, now, c.watch.start(now)
		c.history.inFlight++
	case StateHalfOpen:
		if call.probe = c.probing.start(now); call.probe == nil {
			retryAfter = halfOpenRetry
			break
		}
		call.circuit, call.era, call.began = c, c.era, now
	case StateOpen:
		retryAfter = c.openUntil - now
	case StateForcedOpen:
		retryAfter = halfOpenRetry
	case StateForcedClosed:
	}
	c.counts[guard.Outcome(retryAfter > 0, shadow)]++
	c.unlock()
	return retryAfter
}

// now is exact unless the circuit is closed.
func (c *circuit) now() time.Duration {
	if c.state == StateClosed {
		return c.breaker.clock.coarse()
	}
	return c.breaker.clock.exact()
}

func (c *circuit) slowCall() time.Duration { return cmp.Or(c.SlowCall, c.pace.slowCall()) }

// advance makes the changes that are due to the passing of time.
func (c *circuit) advance(now time.Duration) {
	switch c.state {
	case StateClosed:
		if c.watch.taken != 0 && c.watch.hung(c.HungCalls, cmp.Or(c.SlowCall, c.pace.overdue()), now) {
			c.enter(StateOpen, "calls are hanging")
		}
	case StateOpen:
		if now >= c.openUntil {
			c.enter(StateHalfOpen, "")
		}
	case StateHalfOpen:
		if c.probing.overdue(cmp.Or(c.ProbeTimeout, max(unknownSlow, 2*c.slowCall())), now) {
			c.enter(StateOpen, "a probe is hanging")
		}
	default:
	}
}

// verdict is what the end of a call says of the dependency.
type verdict uint8

const (
	success verdict = iota
	failure
	timeout // a failure, if the caller allowed a fair time
	refusal // by a guard further in
	nothing
)

// finish ends a call, once.
func (c *circuit) finish(call *call, v verdict) {
	c.mu.Lock()
	if call.era == c.era {
		c.record(call, v, c.now())
	} else if call.era != 0 && v == success && (call.probe != nil || !c.pace.known) {
		c.pace.probed(c.now() - call.began) // too late for a verdict, but the next can wait longer
	}
	call.era = 0
	c.unlock()
}

func (c *circuit) record(call *call, v verdict, now time.Duration) {
	if call.probe == nil {
		c.history.inFlight--
	} else if !c.probing.counts(call.probe) {
		return
	}
	c.watch.stop(call.ticket)
	took := max(now-call.began, 0)
	// A caller with less patience than a call usually needs could otherwise open
	// the circuit for everyone.
	if v >= refusal || v == timeout && took < c.pace.usual {
		if c.watch.refusals = c.watch.refusals || v == refusal; call.probe != nil {
			c.probing.ignore(call.probe)
		}
		return
	}
	var r result
	if v != success {
		r = failed
	}
	if took > c.slowCall() {
		r |= slow
	}
	if call.probe != nil {
		if v == success {
			c.pace.probed(took)
		}
		c.enter(c.probing.finish(c.policy, call.probe, r), "the probes failed or were slow")
		return
	}
	if v == success {
		c.watch.lastSuccess, c.watch.refusals = now, false
		c.pace.succeeded(took)
	}
	if c.history.add(c.policy, r, call.began, now) {
		c.enter(StateOpen, "too many calls failed or were slow")
	}
}

// pause stops timing a call while it waits for its own client, and resume starts
// again from zero.
func (c *circuit) pause(call *call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.watch.stop(call.ticket)
	if call.ticket = (ticket{}); call.probe != nil {
		call.probe.began, call.probe.uploading = c.now(), true
	}
}

func (c *circuit) resume(call *call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if call.began = c.now(); call.era == c.era && c.state == StateClosed {
		call.ticket = c.watch.start(call.began)
	} else if call.probe != nil {
		call.probe.began, call.probe.uploading = call.began, false
	}
}

// enter changes the state. why is the cause of an opening.
func (c *circuit) enter(state State, why string) {
	if state == c.state {
		return
	}
	now := c.breaker.clock.exact()
	event := scupper.Event{Kind: scupper.EventStateChanged, Key: c.key, From: c.state.eventName(), To: state.eventName()}
	switch state {
	case StateOpen:
		if c.state == StateClosed && now-c.closedAt > c.MaxOpenFor {
			c.openings = 0
		}
		event.Duration, event.Err = c.openTime(), errors.New(why)
		c.openUntil, c.probing = now+event.Duration, newProbing(c.Probes)
		c.openings++
	case StateClosed:
		c.clear(now)
	default:
	}
	c.state, c.era = state, max(c.era+1, 1)
	c.changes = append(c.changes, event)
}

func (c *circuit) clear(now time.Duration) {
	c.history, c.watch = newHistory(c.policy, now), watch{serial: c.watch.serial, lastSuccess: now}
	c.probing, c.closedAt, c.pace.suspect = nil, now, 0
}

func (c *circuit) openTime() time.Duration {
	d := backoff.Doubled(c.OpenFor, c.MaxOpenFor, c.openings)
	if c.MaxOpenFor > c.OpenFor { // so that replicas do not probe in step
		d -= rand.N(d / 5)
	}
	return d
}

// unlock releases the lock, and then reports the changes made under it.
func (c *circuit) unlock() {
	changes := c.changes
	if changes != nil {
		c.changes = nil
	}
	c.mu.Unlock()
	for i := range changes {
		c.breaker.base.Emit(changes[i])
	}
}
