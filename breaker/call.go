package breaker

import (
	"time"

	"github.com/scupper-go/scupper/internal/guard"
)

// call is a call that a circuit is judging. It is guarded by the circuit's lock or, while its lane
// is open, by the lane's.
type call struct {
	attempt
	circuit *circuit      // nil if it is not being judged
	gate    *gate         // nil unless it is a probe
	lane    *lane         // nil unless it began in one
	slot    int           // among its flights
	took    time.Duration // until it was answered
	counted tally         // what the history has of it already, as overdue or as a success so far
	stage   stage
	awaited bool // it counts only when its body ends; only its own goroutine sets this
}

func (call *call) flights() *flights {
	if call.gate != nil {
		return &call.gate.probes
	}
	if call.lane != nil {
		return &call.lane.flights
	}
	return &call.circuit.flights
}

type stage uint8

const (
	ended   stage = iota
	waiting       // for an answer
	sending       // its response's body
)

// verdict is what the end of a call says of the dependency.
type verdict uint8

const (
	success verdict = iota
	headers         // a success so far, with a body to come
	failure
	timeout // a failure, if the caller allowed as long as a call usually needs
	expired // a timeout that the dependency reports, which is judged as one even after the headers
	refusal // by a guard further in
	nothing
)

// start begins a call, or returns how long until one could be.
func (c *circuit) start(call *call, at uint32, shadow bool) (retryAfter time.Duration) {
	if openFor := c.openFor(&call.caller); openFor > 0 {
		c.breaker.refusals.Add(at, guard.Outcome(true, shadow))
		return openFor
	}
	c.lock()
	now := c.now()
	if now >= c.nextSweep || !c.quiet() {
		c.advance(now)
	}
	c.noteStart(at, now)
	c.serial++
	call.serial, call.began = c.serial, now
	if c.forced == StateForcedOpen {
		retryAfter = halfOpenRetry
	} else if !c.quiet() {
		call.gate, retryAfter = c.admit(&call.caller, now)
	}
	if retryAfter == 0 && c.forced == StateClosed {
		call.circuit, call.stage = c, waiting
		call.slot = call.flights().add(&call.attempt)
	}
	c.counts[guard.Outcome(retryAfter > 0, shadow)]++
	c.unlock()
	return retryAfter
}

// report tells the circuit how a call has gone. After any verdict but headers, further
// ones are ignored.
func (call *call) report(v verdict) {
	c := call.circuit
	if c == nil || v <= headers && c.succeedInLane(call, v) {
		return
	}
	c.lock()
	now, stage := c.now(), call.stage
	call.stage = ended
	if stage == waiting {
		c.answered(call, now)
	}
	switch {
	case stage == ended:
	case v == headers:
		call.stage, call.awaited = sending, c.cutBodies
		if !call.awaited {
			c.count(call, success, now)
		}
	case v == expired:
		c.cutBodies = c.cutBodies || stage == sending
		c.count(call, timeout, now)
	case stage == sending && (v == failure || v == timeout):
		c.cutBodies = true
		c.count(call, failure, now)
	case stage == waiting || call.awaited:
		c.count(call, v, now)
	}
	c.unlock()
}

// answered stops timing a call.
func (c *circuit) answered(call *call, now time.Duration) {
	call.took = max(now-call.began, 0)
	switch fl := call.flights().find(call); {
	case fl != nil && call.gate != nil:
		fl.answered = true
	case fl != nil:
		call.flights().remove(call.slot)
	case call.gate == nil && c.HungCalls > 0 && c.heeds(&call.attempt):
		call.counted = overdueCall
		c.history.answered(&call.attempt)
	}
}

// count passes a call's verdict to its gate if it is a probe, and otherwise to the history.
func (c *circuit) count(call *call, v verdict, now time.Duration) {
	t := tally{calls: 1, slow: call.counted.slow}
	if call.took > c.slowCall() {
		t.slow = 1
	}
	switch {
	case v == failure, v == timeout && call.took >= c.pace.usual:
		t.failed = 1
	case v != success:
		t = call.counted // its end says nothing new
	case call.gate != nil || !c.pace.known:
		c.pace.raise(call.took)
	}
	switch {
	case call.gate == nil:
		c.record(call, v, t, now)
	case call.gate.probes.find(call) == nil:
	case t.calls == 0:
		c.abandon(call, v, now)
	default:
		c.probed(call.gate, call.slot, t, now)
	}
}

// record adds a call to the history.
func (c *circuit) record(call *call, v verdict, t tally, now time.Duration) {
	if !c.heeds(&call.attempt) {
		return
	}
	switch v {
	case success:
		c.pace.succeeded(call.took, &call.caller, now)
	case refusal:
		c.history.run.crowded = true
	}
	if t.calls > 0 {
		c.history.add(c.policy, call, t, now)
		call.counted = t
	}
	if v == success && !t.bad() && (c.history.window.bad() || len(c.held) > 0) {
		c.served, c.servedAt, c.lead = call.caller.id(), now, nil
	}
	c.review()
}

// setUploading says whether a call is waiting for its own client. Its time does not run
// while it is, and starts again from zero afterwards.
func (call *call) setUploading(uploading bool) {
	c := call.circuit
	var now time.Duration
	if l := call.lane; l.enter(&c.breaker.clock) {
		defer l.mu.Unlock()
		now = l.tick
	} else {
		c.lock()
		defer c.unlock()
		now = c.now()
	}
	if fl := call.flights().find(call); fl != nil && call.stage == waiting {
		call.began = now
		fl.began, fl.uploading = call.began, uploading
	}
}
