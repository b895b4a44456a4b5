package ratelimit

import (
	"context"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/memo"
	"github.com/scupper-go/scupper/internal/stopwatch"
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
	rules  []*rule // those of the call's route when it began
	shadow bool    // decide, but never wait
	giveUp time.Time
	client string
	waited time.Duration

	queueOn  *rule // the rule to reserve under next
	holding  *rule // the rule whose token it has waited for
	reserved item  // the bucket in whose line it waits
}

func (l *Limiter) newWaiter(d *decision, r *http.Request, shadow bool) waiter {
	w := waiter{Limiter: l, d: d, r: r, shadow: shadow, client: guard.Caller(r), giveUp: time.Now().Add(l.config.MaxWait)}
	selected, _ := l.rulesFor(l.rules.Load(), d.known, r)
	w.rules = selected.rules
	if deadline, ok := guard.Deadline(r.Context()); ok && deadline.Before(w.giveUp) {
		w.giveUp = deadline
	}
	return w
}

// patience is never zero, so that the store can tell a call's charges from those of an admission.
func (w *waiter) patience() time.Duration { return max(time.Until(w.giveUp), 1) }

func (w *waiter) callee() callee { return calleeOf(w.r, &w.d.enforced, w.client) }

// await returns once the call may be sent, or its decision holds a refusal.
func (w *waiter) await() error {
	ctx := w.r.Context()
	for ; ctx.Err() == nil; w.d.reset() {
		w.addRequest(w.d, w.rules, w.r, hostKey)
		w.d.queued = true
		switch pause := w.pauses.left(w); {
		case pause > 0 && pause > w.patience():
			w.d.enforced.refuse(item{key: guard.Host(w.r)}, scupper.ReasonPaused, pause)
			return nil
		case pause > 0 && !w.shadow:
			w.holding = nil // or all who waited would go at once
			w.sleep(ctx, pause)
		case w.step(ctx):
			return nil
		}
	}
	return context.Cause(ctx)
}

// step makes one charge and waits as it says. It reports whether that settled it.
func (w *waiter) step(ctx context.Context) bool {
	t := &w.d.enforced
	w.shares.hold(w.d, w.client, cannotQueue)
	final, heldCost := w.prepare()
	p := w.takeOver()
	err := w.decide(ctx, w.d)
	if err != nil || t.reason != 0 {
		w.leave(p, false)
	}
	if err != nil {
		return false
	}
	if w.shadow {
		return true
	}
	if t.reason != 0 {
		if t.reason != scupper.ReasonRateLimited && t.reason != scupper.ReasonCeiling {
			return true
		}
		// A late turn is final only once the call has looked in that rule's line for a better one.
		refused := t.refusedCharge()
		polls := cannotQueue(&t.refuser, refused)
		if t.retryAfter > w.patience() && (refused.MaxWait > 0 || polls) {
			return true
		}
		w.queueOn, w.holding = t.refuser.rule, nil
		if polls {
			w.queueOn = nil
			w.sleep(ctx, t.nextTry())
		}
		return false
	}

	for i := range t.results {
		switch c, wait := &t.charges[i], t.results[i].Wait; {
		case c.Cost > 0 && c.MaxWait > 0 && wait > 0:
			w.reserved = t.items[i]
			p = w.lines.join(bucketID(c), w.client, turn{time.Now().Add(wait), c.Cost})
		case t.items[i].rule == w.holding:
			c.Cost = heldCost // for a refund
		case p != nil && t.items[i].rule == w.reserved.rule:
			c.Cost = p.cost
		}
	}
	if p != nil && !w.wait(ctx, p) {
		return false
	}
	w.queueOn, w.holding = nil, w.queueOn
	return final && w.pauses.left(w) == 0
}

// cannotQueue reports whether a charge has no line to be fair to it. A line would use up a reserve that
// it must leave, and turns given out ahead would ignore the debts and refunds of charging afterwards.
func cannotQueue(it *item, c *store.Charge) bool { return c.Reserve > 0 || it.metered() }

// refundPoll is about how often a call that waits for a deposit looks whether others have been refunded.
const refundPoll = 100 * time.Millisecond

// nextTry returns how long a refused call that cannot queue waits.
func (r *refusal) nextTry() time.Duration {
	if r.refuser.metered() {
		return min(r.retryAfter, refundPoll/2+rand.N(refundPoll))
	}
	return r.retryAfter
}

// takeOver looks in the line for a turn that spares the call from reserving one. It returns
// the call's place, or nil.
func (w *waiter) takeOver() *place {
	t := &w.d.enforced
	if w.shadow || t.reason != 0 {
		return nil
	}
	for i := range t.charges {
		c := &t.charges[i]
		if c.MaxWait == 0 {
			continue
		}
		if p := w.lines.takeOver(bucketID(c), w.client, turn{w.giveUp, c.Cost}); p != nil {
			w.reserved, c.Cost = t.items[i], 0
			return p
		}
	}
	return nil
}

// wait holds the call until its turn, and reports whether it may use it.
func (w *waiter) wait(ctx context.Context, p *place) bool {
	defer w.countWait(time.Now())
	defer stopwatch.Pause(ctx).Resume()
	timer := time.NewTimer(time.Until(p.due))
	defer timer.Stop()
	select {
	case <-timer.C:
		return w.leave(p, true)
	case <-ctx.Done():
		w.leave(p, false)
	case <-p.ousted:
	}
	return false
}

// sleep holds the call for d, or until ctx ends.
func (w *waiter) sleep(ctx context.Context, d time.Duration) {
	defer w.countWait(time.Now())
	defer stopwatch.Pause(ctx).Resume()
	_ = guard.Sleep(ctx, d)
}

func (w *waiter) countWait(began time.Time) { w.waited += time.Since(began) }

// leave gives up a place, which may be nil, and reports whether its turn was still the call's.
// Turns that nobody wants are refunded, except to a Store, where other processes may wait behind them.
func (w *waiter) leave(p *place, use bool) bool {
	if p == nil {
		return false
	}
	held, unused := w.lines.leave(p, use)
	if unused > 0 && w.config.Store == nil {
		_, _ = w.adjust(context.Background(), w.reserved, -unused) // memory does not fail
	}
	return held
}

// prepare sets which charges are made and which may wait. It reports whether they
// are the last that the call needs, and what it has paid under the rule it holds.
func (w *waiter) prepare() (final bool, heldCost int) {
	t, shadowed := &w.d.enforced, &w.d.shadowed
	for i := range t.charges {
		switch c, rule := &t.charges[i], t.items[i].rule; {
		case rule == w.holding:
			heldCost, c.Cost = c.Cost, 0
		case w.shadow, rule == w.queueOn, len(t.charges) == 1 && !cannotQueue(&t.items[i], c):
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

// refusedCharge returns the charge that the store refused.
func (t *tab) refusedCharge() *store.Charge {
	return &t.charges[slices.IndexFunc(t.items, func(it item) bool { return it.rule == t.refuser.rule })]
}

// hostKey is the default key of a Transport.
var hostKey = memo.NewFunc(guard.Host)
