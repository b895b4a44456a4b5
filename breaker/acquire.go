package breaker

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/client"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/header"
	"github.com/scupper-go/scupper/internal/stripe"
)

// Permit is leave to make one call. Do not copy it.
type Permit struct {
	call call
	ctx  context.Context
}

// Acquire asks the key's circuit for leave to make a call. If it may not be made,
// the error is a *[scupper.Rejection], or the cause of ctx's end if that has come.
func (b *Breaker) Acquire(ctx context.Context, key string) (permit Permit, err error) {
	if ctx.Err() != nil && !b.base.Shadow() {
		return Permit{}, context.Cause(ctx)
	}
	permit.call.caller.text = client.From(ctx)
	if retryAfter := b.start(ctx, &permit.call, key, stripe.Local(), nil, nil); retryAfter > 0 {
		return Permit{}, new(b.rejection(retryAfter))
	}
	permit.ctx = ctx
	return permit, nil
}

// Done reports how the call ended. Further calls do nothing. Defer it in a closure,
// since a plain defer would pass err as it was before the call:
//
//	defer func() { permit.Done(err) }()
func (p *Permit) Done(err error) { p.call.end(p.ctx, 0, err) }

// Pause stops timing the call, while it waits for something other than the dependency.
func (p *Permit) Pause() { p.setWaiting(true) }

// Restart times the call from now.
func (p *Permit) Restart() { p.setWaiting(false) }

func (p *Permit) setWaiting(waiting bool) {
	if p.call.circuit != nil {
		p.call.setUploading(waiting)
	}
}

// Do calls f if the key's circuit allows it, and returns its error, or else that of
// [Breaker.Acquire]. A panic counts as a failure, and is passed on.
func (b *Breaker) Do(ctx context.Context, key string, f func(context.Context) error) error {
	permit, err := b.Acquire(ctx, key)
	if err != nil {
		return err
	}
	err = errPanic
	defer func() { permit.Done(err) }()
	err = f(ctx)
	return err
}

// start begins a call, or returns the Retry-After of its refusal. At is the caller's stripe.
// Without HTTP, w and r are nil.
func (b *Breaker) start(ctx context.Context, call *call, key string, at uint32, w http.ResponseWriter, r *http.Request) time.Duration {
	c, shadow := b.circuits.GetOr(key, b.add), b.base.Shadow()
	var retryAfter time.Duration
	if !c.startInLane(call, at) {
		retryAfter = c.start(call, at, shadow)
	}
	if retryAfter <= 0 {
		b.base.Admissions.Add(ctx, at, c.key)
		return 0
	}
	if b.base.Observed() || w != nil {
		event := scupper.Event{Kind: guard.Outcome(true, shadow), Key: c.key, Reason: scupper.ReasonBreakerOpen, Duration: retryAfter}
		if r != nil && b.base.Observed() {
			event.Route = guard.Route(w, r)
		}
		b.base.Report(ctx, w, event, 0)
	}
	if shadow {
		return 0
	}
	return retryAfter
}

func (b *Breaker) rejection(retryAfter time.Duration) scupper.Rejection {
	return scupper.Rejection{Guard: b.base.Name, Reason: scupper.ReasonBreakerOpen, Status: http.StatusServiceUnavailable, RetryAfter: retryAfter}
}

// end judges a call by its status, which is zero if there was none, and its error.
func (call *call) end(ctx context.Context, status int, err error) {
	if c := call.circuit; c != nil {
		call.report(c.judge(ctx, status, err))
	}
}

// begin judges a call whose response has a body to come. It reports whether the call has
// gone well so far, and so is still to be ended.
func (call *call) begin(ctx context.Context, status int) bool {
	if call.circuit == nil {
		return false
	}
	v := call.circuit.judge(ctx, status, nil)
	if v == success {
		v = headers
	}
	call.report(v)
	return v == headers
}

// complete ends a call that began well and did not break off. It usually takes no lock.
func (call *call) complete() {
	if call.awaited {
		call.report(success)
	}
}

var errPanic = errors.New("breaker: the call panicked")

func (p *policy) judge(ctx context.Context, status int, err error) verdict {
	if status == header.StatusClientClosed {
		return nothing
	}
	bad := failure
	if err != nil || status >= http.StatusInternalServerError {
		// http.Client.Timeout can end a call just before its context knows.
		deadline, limited := ctx.Deadline()
		switch {
		case guard.Refused(err):
			return refusal
		case limited && time.Until(deadline) <= 0, errors.Is(context.Cause(ctx), context.DeadlineExceeded):
			bad = timeout
		case ctx.Err() != nil, errors.Is(err, context.Canceled):
			return nothing
		}
	}
	if p.IsFailure(status, err) {
		return bad
	}
	return success
}
