package ratelimit

import (
	"context"
	"net/http"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/store"
)

// waiter is an outgoing call on its way to being sent.
//
// It queues by reserving a token that is still to come, but under one rule at a
// time, and pays the other rules when that token is due. Had it reserved under all
// at once, calls held up by one rule would leave together and break another.
type waiter struct {
	*Limiter
	d      *decision
	r      *http.Request
	shadow bool // decide, but never wait
	giveUp time.Time
	callee callee

	queueOn *rule // the rule to reserve under next
	holding *rule // the rule whose token it has waited for
}

func (l *Limiter) newWaiter(d *decision, r *http.Request, shadow bool) waiter {
	w := waiter{Limiter: l, d: d, r: r, shadow: shadow, giveUp: time.Now().Add(l.config.MaxWait)}
	if deadline, ok := r.Context().Deadline(); ok && deadline.Before(w.giveUp) {
		w.giveUp = deadline
	}
	return w
}

func (w *waiter) patience() time.Duration { return max(time.Until(w.giveUp), 0) }

// await returns once the call may be sent, or its decision holds a refusal.
func (w *waiter) await() error {
	ctx := w.r.Context()
	for ; ctx.Err() == nil; w.d.reset() {
		w.addRequest(w.d, w.r, guard.Host)
		w.callee = calleeOf(w.r, &w.d.enforced)
		switch pause := w.pauses.left(w.callee); {
		case pause > 0 && pause > w.patience():
			w.d.enforced.refuse(item{key: w.callee.host}, scupper.ReasonPaused, pause)
			return nil
		case pause > 0 && !w.shadow:
			w.holding = nil // or all who waited would go at once
			_ = guard.Sleep(ctx, pause)
		case w.step(ctx):
			return nil
		}
	}
	return context.Cause(ctx)
}

// step makes one charge and waits as it says. It reports whether that settled it.
func (w *waiter) step(ctx context.Context) bool {
	t, local := &w.d.enforced, &turn{pacers: &w.pacers}
	var buckets store.Buckets = local
	if w.config.Store != nil {
		buckets = w.config.Store
	}
	final, heldCost := w.prepare()
	if w.decide(ctx, w.d, buckets) != nil {
		return false
	}
	if w.shadow {
		return true
	}
	if t.reason != 0 {
		if t.reason != scupper.ReasonRateLimited && t.reason != scupper.ReasonCeiling || t.retryAfter > w.patience() {
			return true
		}
		if w.queueOn, w.holding = t.refuser.rule, nil; t.leavesReserve(w.queueOn) {
			w.queueOn = nil // a queue of its kind would use up the reserve
			_ = guard.Sleep(ctx, t.retryAfter)
		}
		return false
	}

	var wait time.Duration
	for i := range t.results {
		if t.charges[i].Cost > 0 {
			wait = max(wait, t.results[i].Wait)
		} else if t.items[i].rule == w.holding {
			t.charges[i].Cost = heldCost // for a refund
		}
	}
	if guard.Sleep(ctx, wait) != nil {
		local.cancel()
		return false
	}
	w.queueOn, w.holding = nil, w.queueOn
	return final && w.pauses.left(w.callee) == 0
}

// prepare sets which charges are made and which may wait. It reports whether they
// are the last that the call needs, and what it has paid under the rule it holds.
func (w *waiter) prepare() (final bool, heldCost int) {
	t, shadowed := &w.d.enforced, &w.d.shadowed
	for i := range t.charges {
		switch c, rule := &t.charges[i], t.items[i].rule; {
		case rule == w.holding:
			heldCost, c.Cost = c.Cost, 0
		case w.shadow, rule == w.queueOn, len(t.charges) == 1 && c.Reserve == 0:
			c.MaxWait = w.patience()
		case w.queueOn != nil:
			c.Cost = 0
		}
	}
	if w.queueOn != nil {
		shadowed.reset()
	}
	for i := range shadowed.charges {
		shadowed.charges[i].MaxWait = w.patience()
	}
	return w.queueOn == nil, heldCost
}

func (t *tab) leavesReserve(r *rule) bool {
	for i := range t.items {
		if t.items[i].rule == r {
			return t.charges[i].Reserve > 0
		}
	}
	return false
}
