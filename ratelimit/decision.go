package ratelimit

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/client"
	"github.com/scupper-go/scupper/internal/header"
	"github.com/scupper-go/scupper/internal/memo"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/store"
)

// decision is the working space for one request.
type decision struct {
	// The shadow rules are charged apart, so that they cannot veto the others.
	enforced, shadowed tab

	priority scupper.Priority
	queued   bool          // it is for a Transport
	measures bool          // it is for Do
	waited   time.Duration // for its turn

	known memo.View // zero unless it is for a Handler
	route string    // empty until it is needed

	client string        // as the rules name it
	source client.Source // of client
	sharer uint64        // the hash of the client whose share of a bucket is charged

	// These outlast a request.
	stripe, serial uint32
	values         header.Slab
}

var (
	decisionsMade atomic.Uint32
	decisions     = sync.Pool{New: func() any {
		n := decisionsMade.Add(1)
		return &decision{stripe: n, serial: n}
	}}
)

func newDecision() *decision { return decisions.Get().(*decision) }

func (d *decision) release() {
	d.reset()
	decisions.Put(d)
}

// releaseUnused is release for a decision to which no rule was added.
func (d *decision) releaseUnused() {
	d.client, d.source, d.known, d.route = "", client.Unknown, memo.View{}, ""
	decisions.Put(d)
}

func (d *decision) reset() {
	d.enforced.reset()
	d.shadowed.reset()
	d.priority, d.queued, d.measures, d.waited = scupper.PriorityNormal, false, false, 0
	d.client, d.source = "", client.Unknown
	d.known, d.route = memo.View{}, ""
}

// tab is the buckets that are charged together, all or none.
type tab struct {
	items   []item
	charges []store.Charge // for the items of the same index
	results []store.Result // likewise; empty unless a store answered

	accounts []account // for the items that are charged afterwards

	paidTo   store.Buckets // nil unless the charges were made
	byStatus bool          // some rule has ChargeIf
	ceiling  bool          // some rule is Global
	hot      bool          // some rule has HotKeys

	// These are the charges that no lot could pay, and their results.
	rest        []store.Charge
	restResults []store.Result

	refusal
}

// refusal is which rule refused a request, and why.
type refusal struct {
	reason     scupper.Reason // zero unless refused
	refuser    item
	retryAfter time.Duration
}

// item is one rule applied to one key.
type item struct {
	rule *rule
	plan *plan
	key  string

	usage    *bucketUsage // nil unless the bucket is divided among clients
	holdBack float64      // the part of the burst that this client must leave to the others
}

func (t *tab) reset() {
	t.items, t.charges, t.results = t.items[:0], t.charges[:0], t.results[:0]
	t.accounts = t.accounts[:0]
	t.paidTo, t.byStatus, t.ceiling, t.hot, t.reason = nil, false, false, false, 0
}

func (t *tab) refuse(by item, reason scupper.Reason, retryAfter time.Duration) {
	t.refuser, t.reason, t.retryAfter = by, reason, retryAfter
}

// add applies a rule to the request. Some refusals need no store. If the rule charges afterwards,
// the cost is an estimate, or zero for none.
func (d *decision) add(r *rule, p *plan, key string, cost int) {
	t := d.tabOf(r)
	it, missing := item{rule: r, plan: p, key: key}, key == "" && !r.Global
	if it.metered() {
		cost = it.deposit(cost)
	}
	switch blocked := r.blocks.left(key); {
	case blocked > 0:
		t.refuse(it, scupper.ReasonDenied, blocked)
	case p.special == unlimited, missing && r.Missing == MissingSkip:
	case p.special == denyAll:
		t.refuse(it, scupper.ReasonDenied, 0)
	case missing && r.Missing == MissingRefuse:
		t.refuse(it, scupper.ReasonMissingKey, 0)
	case key == keyfunc.Ambiguous:
		t.refuse(item{rule: r, plan: p}, scupper.ReasonAmbiguousKey, 0)
	case cost > p.Burst:
		t.refuse(it, scupper.ReasonCostTooHigh, 0)
	case cost > 0:
		t.items = append(t.items, it)
		t.charges = slices.Grow(t.charges, 1)[:len(t.items)]
		t.items[len(t.items)-1].fill(&t.charges[len(t.items)-1], cost, d.priority)
		t.byStatus = t.byStatus || r.ChargeIf != nil
		t.ceiling = t.ceiling || r.Global
		t.hot = t.hot || r.HotKeys
		if it.metered() {
			t.accounts = append(t.accounts, account{item: it, ownLimit: p == r.own.Load(), paid: int64(cost), paidUnder: p.Burst})
		}
	}
}

func (d *decision) tabOf(r *rule) *tab {
	if r.Shadow {
		return &d.shadowed
	}
	return &d.enforced
}

// metered reports whether some rule charges the request afterwards.
func (d *decision) metered() bool { return len(d.enforced.accounts)+len(d.shadowed.accounts) > 0 }

// name makes a rule's key the client, unless an earlier rule has given one.
func (d *decision) name(r *rule, key string) {
	if d.source == client.Unknown && r.source != client.Unknown && isKnownKey(key) {
		d.client, d.source = key, r.source
	}
}

func isKnownKey(key string) bool { return key != "" && key != keyfunc.Ambiguous }

// fill writes the item's charge.
func (it *item) fill(c *store.Charge, cost int, priority scupper.Priority) {
	c.Name, c.Key = it.plan.bucket, it.key
	c.Count, c.Per, c.Burst = it.plan.Count, it.plan.Per, it.plan.Burst
	c.Cost, c.Reserve, c.MaxWait = cost, 0, 0
	if it.rule.Reserve+it.holdBack > 0 && cost > 0 {
		c.Reserve = it.reserveFor(priority, cost)
	}
}

// decide charges the request. Its only error is that ctx ended.
func (l *Limiter) decide(ctx context.Context, d *decision) error {
	if err := l.charge(ctx, d, &d.enforced); err != nil || d.enforced.reason != 0 {
		return err
	}
	if len(d.shadowed.items) > 0 {
		_ = l.charge(ctx, d, &d.shadowed) // must not fail the request
	}
	return nil
}

func (l *Limiter) charge(ctx context.Context, d *decision, t *tab) error {
	if t.reason == 0 && len(t.accounts) > 0 {
		l.overdue.check(t)
	}
	if t.reason != 0 || len(t.items) == 0 {
		return nil
	}
	var pending []pendingRefund
	if (t.byStatus || len(t.accounts) > 0) && l.config.Store != nil {
		pending = l.refunds.to(t.charges)
		if err := awaitDebts(ctx, pending); err != nil {
			return err
		}
	}
	called, err := l.pay(ctx, t)
	if t.reason != 0 && len(pending) > 0 && awaitRefunds(ctx, pending) == nil {
		t.reason = 0
		called, err = l.pay(ctx, t)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		l.outage.Failed(err)
		if len(t.accounts) > 0 {
			_ = awaitRefunds(ctx, pending) // they may be for the fallback buckets; if ctx ends they are only late
		}
		err = l.chargeWithoutStore(ctx, t, d.priority)
	case t.paidTo != nil && called: // a refusal may be a remembered one
		l.outage.Worked()
	}
	if t.paidTo != nil && (t.ceiling || d.queued) {
		l.shares.paid(t, d.sharer)
	}
	return err
}

// pay makes a tab's charges, and reports whether it called the store for that.
func (l *Limiter) pay(ctx context.Context, t *tab) (called bool, err error) {
	if t.hot && l.config.Store != nil {
		return l.payAhead(ctx, t)
	}
	return true, t.pay(ctx, l.buckets)
}

func (t *tab) pay(ctx context.Context, buckets store.Buckets) error {
	t.results = t.sizedResults()
	ok, err := buckets.Charge(ctx, t.charges, t.results)
	return t.settle(buckets, ok, err)
}

// settle notes a store's answer. If the charges were refused, the longest wait is the refusal.
func (t *tab) settle(buckets store.Buckets, ok bool, err error) error {
	switch {
	case err != nil:
		t.results = t.results[:0]
		return err
	case ok:
		t.paidTo = buckets
		return nil
	}
	longest := 0
	for i := range t.results {
		if r := &t.results[i]; r.Refused && (!t.results[longest].Refused || r.Wait > t.results[longest].Wait) {
			longest = i
		}
	}
	t.refuse(t.items[longest], t.items[longest].rule.exhausted(), t.results[longest].Wait)
	return nil
}

func (t *tab) sizedResults() []store.Result {
	return slices.Grow(t.results[:0], len(t.charges))[:len(t.charges)]
}
