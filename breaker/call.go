package breaker

import (
	"time"

	"github.com/scupper-go/scupper/internal/guard"
)

// call is a call that a circuit is judging. It is guarded by the circuit's lock.
type call struct {
	attempt
	circuit *circuit // nil if it is not being judged
	probe   *probe
	took    time.Duration // until it was answered
	slot    uint8         // its bit in the watch
	stage   stage
	overdue bool // it has been counted as slow already
	awaited bool // it was pending once answered; only its own goroutine sets this
}

type stage uint8

const (
	ended    stage = iota
	waiting        // for an answer
	pending        // it has been answered, and counts when its body ends
	credited       // it has counted as a success, but its body may yet break off
)

// verdict is what the end of a call says of the dependency.
type verdict uint8

const (
	success verdict = iota
	headers         // a success so far, with a body to come
	failure
	timeout // a failure, if the caller allowed a fair time
	refusal // by a guard further in
	nothing
)

// start begins a call, or returns how long until one could be.
func (c *circuit) start(call *call, shadow bool) (retryAfter time.Duration) {
	c.mu.Lock()
	now := c.now()
	c.lastUse = now
	if now >= c.nextSweep || !c.quiet() {
		c.advance(now)
	}
	c.serial++
	call.serial, call.began = c.serial, now
	if c.forced == StateForcedOpen {
		retryAfter = halfOpenRetry
	} else if !c.quiet() {
		call.probe, retryAfter = c.admit(call.caller, now)
	}
	if retryAfter == 0 && c.forced == StateClosed {
		call.circuit, call.stage = c, waiting
		if call.probe == nil {
			c.history.flights.start()
			c.follow(call)
		}
	}
	c.counts[guard.Outcome(retryAfter > 0, shadow)]++
	c.unlock()
	return retryAfter
}

func (c *circuit) follow(call *call) {
	if c.HungCalls > 0 {
		call.slot = c.watch.start(&call.attempt)
	}
}

func (c *circuit) unfollow(call *call) {
	if !c.watch.stop(call.slot, call.serial) {
		call.overdue = true
	}
	call.slot = 0
}

// report tells the circuit how a call has gone. After any verdict but headers, further
// ones are ignored. It returns whether the circuit is waiting for the body's end.
func (call *call) report(v verdict) (awaited bool) {
	c := call.circuit
	if c == nil {
		return false
	}
	c.mu.Lock()
	now, stage := c.now(), call.stage
	call.stage = ended
	if stage == waiting {
		c.answered(call, now)
	}
	switch {
	case stage == ended:
	case v == headers && c.cutBodies:
		call.stage, awaited = pending, true
	case v == headers:
		call.stage = credited
		c.count(call, success, now)
	case stage != waiting && (v == failure || v == timeout):
		c.cutBodies = true
		c.countBroken(call, stage, now)
	case stage != credited:
		c.count(call, v, now)
	}
	c.unlock()
	return awaited
}

// answered stops timing a call.
func (c *circuit) answered(call *call, now time.Duration) {
	call.took = max(now-call.began, 0)
	if call.probe != nil {
		call.probe.answered = true
		return
	}
	c.unfollow(call)
	if !call.overdue {
		c.history.flights.land(call.serial)
	} else if h := &c.history; h.run.hanging > 0 && call.began >= h.lastGood && c.heeds(&call.attempt) {
		h.run.hanging--
	}
}

func (c *circuit) count(call *call, v verdict, now time.Duration) {
	t := tally{calls: 1}
	if v != success {
		t.failed = 1
	}
	if call.took > c.slowCall() {
		t.slow = 1
	}
	// A caller with less patience than a call usually needs shows nothing.
	void := v >= refusal || v == timeout && call.took < c.pace.usual
	switch {
	case call.probe != nil:
		if v == success {
			c.pace.probed(call.took)
		}
		if !call.probe.counts() {
			return
		}
		if void {
			c.abandon(call.probe, v, now)
		} else {
			c.probed(call.probe, t, now)
		}
	case !c.heeds(&call.attempt):
		if v == success && !c.pace.known { // it is too late for a verdict, but the next can wait longer
			c.pace.probed(call.took)
		}
	case void:
		if v == refusal && !c.history.run.crowded {
			c.history.run.crowded = true
			c.review()
		}
	default:
		c.record(call, t, now)
	}
}

// record adds a call to the history.
func (c *circuit) record(call *call, t tally, now time.Duration) {
	if t.failed == 0 {
		c.pace.succeeded(call.took, &call.caller, now)
	}
	switch {
	case call.overdue && t.failed == 0:
	case call.overdue:
		c.history.addBad(c.policy, tally{failed: 1}, call.caller.id(), call.began, now)
	case t.bad():
		c.history.addBad(c.policy, t, call.caller.id(), call.began, now)
	default:
		c.history.addGood(c.policy, call.began, now)
		if !c.history.window.bad() && len(c.held) == 0 {
			return
		}
		c.served, c.servedAt, c.lead = call.caller.id(), now, nil
	}
	c.review()
}

// countBroken counts a call whose body broke off.
func (c *circuit) countBroken(call *call, stage stage, now time.Duration) {
	if stage == pending {
		c.count(call, failure, now)
	} else if c.heeds(&call.attempt) {
		c.history.addBad(c.policy, tally{failed: 1}, call.caller.id(), call.began, now)
		c.review()
	}
}

// pause stops timing a call while it waits for its own client, and resume starts
// again from zero.
func (c *circuit) pause(call *call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unfollow(call)
	if call.probe != nil && call.stage == waiting {
		call.probe.began, call.probe.uploading = c.now(), true
	}
}

func (c *circuit) resume(call *call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if call.probe != nil {
		call.probe.began, call.probe.uploading = c.now(), false
	}
	if call.stage == waiting && !call.overdue {
		call.began = c.now()
		if call.probe == nil {
			c.follow(call)
		}
	}
}
