package bulkhead

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/guard"
)

// Permit is a place in a bulkhead.
type Permit struct{ held *holding }

// holding is a claim that outlives the call that made it.
type holding struct {
	claim
	bulkhead *Bulkhead
	released atomic.Bool
}

// Release gives the place back. Call it in a defer; further calls do nothing.
func (p Permit) Release() {
	if h := p.held; h != nil && !h.released.Swap(true) {
		h.bulkhead.release(&h.claim)
	}
}

// Acquire takes a place in the key's compartment, waiting if there is a queue. If it
// gets no place, the error is a *[scupper.Rejection], or the cause of ctx's end if
// that has come. The priority comes from ctx.
func (b *Bulkhead) Acquire(ctx context.Context, key string) (Permit, error) {
	if ctx.Err() != nil && !b.base.Shadow() {
		return Permit{}, context.Cause(ctx)
	}
	return b.permit(ctx, key, nil)
}

func (b *Bulkhead) permit(ctx context.Context, key string, r *http.Request) (Permit, error) {
	h := &holding{claim: claim{key: key}, bulkhead: b}
	if !b.acquire(ctx, &h.claim, nil, r) {
		if ctx.Err() != nil {
			return Permit{}, context.Cause(ctx)
		}
		return Permit{}, new(b.rejection(&h.claim))
	}
	return Permit{h}, nil
}

// claim is one piece of work's attempt on a place.
type claim struct {
	key         string
	compartment *compartment
	held        bool
	cancelled   bool // its caller left before it got a place, which is no refusal
	lease       *lease
	giveUp      time.Time // set once it has had to wait

	reason scupper.Reason // zero unless refused
	rule   string
}

// The parts of a bulkhead that can refuse.
const (
	ruleTotal = "total"
	ruleKey   = "key"
	ruleFleet = "fleet"
)

// acquire reports whether the work may go ahead, and then release must be called.
// Without HTTP, w and r are nil.
func (b *Bulkhead) acquire(ctx context.Context, c *claim, w http.ResponseWriter, r *http.Request) bool {
	shadow := b.base.Shadow()
	b.mu.Lock()
	if !b.take(c, shadow) && b.config.MaxQueue > 0 && !shadow {
		b.mu.Unlock()
		priority := scupper.PriorityFrom(ctx)
		if r != nil {
			priority = guard.Priority(b.config.Priority, r)
		}
		b.wait(ctx, c, priority)
		b.mu.Lock()
	}
	if c.held && b.config.Store != nil {
		b.mu.Unlock()
		b.joinFleet(ctx, c, shadow)
		b.mu.Lock()
	}
	if c.cancelled = !c.held && !shadow && ctx.Err() == context.Canceled; c.cancelled {
		b.mu.Unlock()
		return false
	}
	kind := guard.Outcome(!c.held, shadow)
	b.counts[kind]++
	b.mu.Unlock()

	if c.held {
		b.base.Admitted("", c.key)
	} else if b.base.Observed() {
		event := scupper.Event{Kind: kind, Key: c.key, Reason: c.reason, Rule: c.rule, Duration: retryAfter}
		if r != nil {
			event.Route = guard.Route(nil, w, r)
		}
		b.base.Emit(event)
	}
	return c.held || shadow
}

// take takes a place if one is free. In shadow mode, those who would have queued
// get one. b must be locked.
func (b *Bulkhead) take(c *claim, shadow bool) bool {
	p, extra := &b.places, 0
	if shadow {
		extra = b.config.MaxQueue
	}
	if b.keyed {
		c.compartment = p.compartment(c.key)
	}
	if c.held = p.allows(c.compartment, extra); c.held {
		p.add(c.compartment, 1)
		return true
	}
	if c.reason, c.rule = scupper.ReasonBulkheadFull, ruleTotal; p.inFlight < p.MaxConcurrent {
		c.rule = ruleKey
	}
	p.tidy(c.compartment)
	return false
}

func (b *Bulkhead) wait(ctx context.Context, c *claim, priority scupper.Priority) {
	b.mu.Lock()
	if b.take(c, false) { // one was freed meanwhile
		b.mu.Unlock()
		return
	}
	if b.keyed {
		c.compartment = b.places.compartment(c.key)
	}
	me := &waiter{compartment: c.compartment, priority: priority, decided: make(chan struct{})}
	if !b.queue.join(me, b.config.MaxQueue, &b.places) {
		b.places.tidy(c.compartment)
		b.mu.Unlock()
		return
	}
	b.mu.Unlock()

	c.giveUp = time.Now().Add(b.config.MaxWait)
	timer := time.NewTimer(b.config.MaxWait)
	defer timer.Stop()
	select {
	case <-me.decided:
	case <-timer.C:
	case <-ctx.Done():
	}

	b.mu.Lock()
	if c.held = me.admitted; !c.held {
		b.queue.leave(me, &b.places)
	}
	b.mu.Unlock()
	if ctx.Err() != nil {
		b.release(c)
	}
}

func (b *Bulkhead) release(c *claim) {
	if !c.held {
		return
	}
	c.held = false
	if c.lease != nil {
		c.lease.end()
	}
	b.mu.Lock()
	if c.lease != nil {
		c.compartment.leased--
		c.compartment.fullUntil = time.Time{}
	}
	b.places.add(c.compartment, -1)
	if len(b.queue) > 0 {
		b.queue.admit(&b.places)
	}
	b.mu.Unlock()
}

// retryAfter is a guess, since nothing says when the work in progress will end.
const retryAfter = time.Second

func (b *Bulkhead) rejection(c *claim) scupper.Rejection {
	return scupper.Rejection{Guard: b.base.Name, Rule: c.rule, Reason: c.reason, Status: c.reason.Status(), RetryAfter: retryAfter}
}
