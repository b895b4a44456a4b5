package bulkhead

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/client"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/stripe"
)

// Permit is a place in a bulkhead.
type Permit struct{ held *holding }

// holding is a place that outlives the call that took it.
type holding struct {
	bulkhead *Bulkhead
	claim    *claim // nil if it was taken with a pass
	stripe   uint32 // of the pass
	released atomic.Bool
}

// Release gives the place back. Call it in a defer; further calls do nothing.
func (p Permit) Release() {
	switch h := p.held; {
	case h == nil || h.released.Swap(true):
	case h.claim == nil:
		h.bulkhead.leave(h.stripe)
	default:
		h.bulkhead.release(h.claim)
	}
}

// Acquire takes a place, waiting if there is a queue. Places are shared fairly among keys, and among
// the clients that contexts name; see [scupper.WithClient]. The key also names the compartment, if
// there are any. If Acquire gets no place, the error is a *[scupper.Rejection], or the cause of ctx's
// end if that has come. The priority comes from ctx.
//
// A permit cannot be taken back, so prefer [Bulkhead.Do] for work that takes a context.
func (b *Bulkhead) Acquire(ctx context.Context, key string) (Permit, error) {
	if ctx.Err() != nil && !b.base.Shadow() {
		return Permit{}, context.Cause(ctx)
	}
	at := stripe.Local()
	if b.enter(ctx, key, at) {
		return Permit{&holding{bulkhead: b, stripe: at}}, nil
	}
	return b.permit(ctx, &claim{key: key, client: client.From(ctx), stripe: at}, nil)
}

// Do runs work in a place, which it takes as [Bulkhead.Acquire] does, and returns work's error. Work's
// context ends as if by a deadline if it has run for a second, another client is waiting, and its
// own client holds most of the places and has finished nothing in that second.
func (b *Bulkhead) Do(ctx context.Context, key string, work func(context.Context) error) error {
	permit, err := b.Acquire(ctx, key)
	if err != nil {
		return err
	}
	defer permit.Release()
	c := permit.held.claim
	if c == nil || !c.crowded {
		return work(ctx)
	}
	watch, ctx := b.newWatch(ctx, false)
	defer watch.cancel(nil)
	ctx = watch.allowTimeout(ctx)
	b.follow(c, watch)
	return work(ctx)
}

// enter takes a place with a pass, if it can, and then leave must be called with the same stripe.
func (b *Bulkhead) enter(ctx context.Context, key string, at uint32) bool {
	if !b.places.lane(at).enter() {
		return false
	}
	b.base.Admissions.Add(ctx, at, key)
	return true
}

func (b *Bulkhead) leave(at uint32) {
	b.places.lane(at).leave()
	if b.queue.occupied.Load() {
		b.mu.Lock()
		b.queue.admit(&b.places, time.Now())
		b.mu.Unlock()
	}
}

func (b *Bulkhead) permit(ctx context.Context, c *claim, r *http.Request) (Permit, error) {
	if !b.acquire(ctx, c, nil, r) {
		if ctx.Err() != nil {
			return Permit{}, context.Cause(ctx)
		}
		return Permit{}, new(b.rejection(c.reason, c.rule))
	}
	return Permit{&holding{bulkhead: b, claim: c}}, nil
}

// acquire reports whether the work may go ahead, and then release must be called.
// Without HTTP, w and r are nil.
func (b *Bulkhead) acquire(ctx context.Context, c *claim, w http.ResponseWriter, r *http.Request) bool {
	if b.config.Reserved > 0 {
		c.reserve = b.reserveFrom(b.priority(ctx, r))
	}
	shadow, now := b.base.Shadow(), time.Now()
	b.mu.Lock()
	b.take(c, shadow, now)
	if !c.held && !shadow && (b.config.MaxQueue > 0 || b.owed(c, now)) {
		b.mu.Unlock()
		b.wait(ctx, c, b.priority(ctx, r))
		b.mu.Lock()
	}
	if c.held && b.config.Store != nil {
		b.mu.Unlock()
		b.joinFleet(ctx, c, shadow)
		b.mu.Lock()
	}
	c.cancelled = !c.held && !shadow && ctx.Err() == context.Canceled
	if c.cancelled {
		b.mu.Unlock()
		return false
	}
	c.crowded = c.held && !shadow && b.places.crowded(&c.account)
	kind := guard.Outcome(!c.held, shadow)
	b.counts[kind]++
	b.mu.Unlock()

	var waited time.Duration
	if !c.giveUp.IsZero() {
		waited = time.Since(now)
	}
	if c.held {
		b.base.Admissions.AddAfter(ctx, w, c.stripe, c.key, waited)
	} else {
		b.report(ctx, scupper.Event{Kind: kind, Key: c.key, Reason: c.reason, Rule: c.rule}, waited, w, r)
	}
	return c.held || shadow
}

// priority returns that of r or, if r is nil, of ctx.
func (b *Bulkhead) priority(ctx context.Context, r *http.Request) scupper.Priority {
	if r == nil {
		return scupper.PriorityFrom(ctx)
	}
	return guard.Priority(b.config.Priority, r)
}

// reserveFrom returns how many places are kept from work of a priority.
func (b *Bulkhead) reserveFrom(priority scupper.Priority) int {
	switch {
	case priority < scupper.PriorityNormal:
		return 2 * b.config.Reserved
	case priority == scupper.PriorityNormal:
		return b.config.Reserved
	}
	return 0
}

// report sends the event of a refusal or a recall.
func (b *Bulkhead) report(ctx context.Context, event scupper.Event, waited time.Duration, w http.ResponseWriter, r *http.Request) {
	event.Duration = retryAfter
	if r != nil && b.base.Observed() {
		event.Route = guard.Route(w, r)
	}
	b.base.Report(ctx, w, event, waited)
}

// take takes a place if the claim may have one. In shadow mode, those who would have queued
// get one. b must be locked.
func (b *Bulkhead) take(c *claim, shadow bool, now time.Time) {
	p, extra := &b.places, 0
	if shadow {
		extra = b.config.MaxQueue
	}
	p.open(c, now)
	c.rule = p.obstacle(&c.account, extra, now)
	c.held = c.rule == ""
	if c.held {
		p.start(&c.account)
		if !p.keyed {
			p.count(p.lane(c.stripe), now)
		}
		return
	}
	c.reason = scupper.ReasonBulkheadFull
	for _, party := range c.each {
		party.refused = now
	}
	p.tidy(&c.account)
}

func (b *Bulkhead) release(c *claim) {
	if !c.held {
		return
	}
	c.held = false
	if c.lease != nil {
		c.lease.end()
	}
	now := time.Now()
	b.mu.Lock()
	if c.lease != nil {
		c.compartment.fleet.released()
	}
	recalled := false
	if c.watch != nil {
		recalled = b.forget(c.watch)
	}
	b.places.finish(&c.account, recalled, now)
	b.queue.admit(&b.places, now)
	b.mu.Unlock()
}

// retryAfter is a guess, since nothing says when the work in progress will end.
const retryAfter = time.Second

func (b *Bulkhead) rejection(reason scupper.Reason, rule string) scupper.Rejection {
	return scupper.Rejection{Guard: b.base.Name, Rule: rule, Reason: reason, Status: reason.Status(), RetryAfter: retryAfter}
}
