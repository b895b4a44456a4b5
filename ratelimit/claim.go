package ratelimit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/client"
	"github.com/scupper-go/scupper/store"
)

// Claim names a bucket, and what to take from it, without an HTTP request.
type Claim struct {
	// Rule is the rule's name. Empty means every rule that has neither Routes nor
	// When, or for Peek the limiter's only rule, or for Reset every rule that is not
	// Global unless it is the only one.
	Rule string

	// Key is whose bucket it is, as the rule's Key would return it. A Global rule has
	// one bucket, and takes the first claim's Key for the client if the context names none.
	Key string

	// Cost is the number of tokens. Zero costs 1, unlike a zero from Rule.Cost, which
	// is free. To take nothing, use [Limiter.Peek]. For a rule that charges afterwards,
	// [Limiter.Do] takes it as the deposit, and Allow as the whole cost, which must then be given.
	Cost int

	// Limit stands in for the rule's LimitFor. Zero means the rule's Limit.
	Limit Limit
}

// Allow charges all of the claims or none. It returns nil if the work may go
// ahead, and a *[scupper.Rejection] if not. Any other error means that a claim
// is bad or that ctx ended; a store failure follows the outage policy instead.
// The priority comes from ctx.
func (l *Limiter) Allow(ctx context.Context, claims ...Claim) error {
	d := newDecision()
	defer d.release()
	return l.admit(ctx, d, claims)
}

// Do runs work if the claims are allowed, as by [Limiter.Allow], and returns its error. Rules that
// charge afterwards then charge its time, or what is passed to [Report] with its context.
func (l *Limiter) Do(ctx context.Context, work func(context.Context) error, claims ...Claim) error {
	d := newDecision()
	defer d.release()
	d.measures = true
	if err := l.admit(ctx, d, claims); err != nil {
		return err
	}
	if !d.metered() {
		return work(ctx)
	}
	m := l.startMeter(ctx, d)
	defer m.end(unreported)
	err := work(m)
	m.end(m.returned())
	return err
}

func (l *Limiter) admit(ctx context.Context, d *decision, claims []Claim) error {
	if err := l.addClaims(ctx, d, claims); err != nil {
		return err
	}
	if d.enforced.ceiling || d.shadowed.ceiling {
		l.shares.hold(d, cmp.Or(client.From(ctx), claims[0].Key), isCeiling)
	}
	if err := l.decide(ctx, d); err != nil {
		return err
	}
	if l.conclude(ctx, d, l.base.Shadow(), nil, nil) {
		return new(l.rejection(&d.enforced.refusal))
	}
	return nil
}

// Refund gives back what Allow took for the same claims, for work that turned
// out not to count.
func (l *Limiter) Refund(ctx context.Context, claims ...Claim) error {
	d := newDecision()
	defer d.release()
	if err := l.addClaims(ctx, d, claims); err != nil {
		return err
	}
	var failures error
	for _, t := range [...]*tab{&d.enforced, &d.shadowed} {
		for i, it := range t.items {
			_, err := l.adjust(ctx, it, -t.charges[i].Cost)
			failures = errors.Join(failures, err)
		}
	}
	return failures
}

// Quota is the state of one bucket.
type Quota struct {
	Limit      Limit
	Remaining  int           // whole tokens; the largest int under Unlimited
	RetryAfter time.Duration // until there is a token; zero if there is one or never will be
	FullAfter  time.Duration // until the bucket is full
}

// Peek describes a bucket and takes nothing from it.
func (l *Limiter) Peek(ctx context.Context, claim Claim) (Quota, error) {
	it, err := l.item(l.rules.Load(), claim)
	if err != nil {
		return Quota{}, err
	}
	result, err := l.adjust(ctx, it, 0)
	return Quota{it.plan.Limit, result.Remaining, result.Wait, result.FullAfter}, err
}

// Reset fills a key's bucket or, if the claim has no Limit, its buckets under every
// limit that this process has seen LimitFor return. Other replicas see the change
// within a second.
func (l *Limiter) Reset(ctx context.Context, claim Claim) (err error) {
	set := l.rules.Load()
	if claim.Rule != "" || len(set.byName) == 1 {
		return l.reset(ctx, set, claim)
	}
	for name, r := range set.byName {
		if claim.Rule = name; !r.Global {
			err = cmp.Or(l.reset(ctx, set, claim), err)
		}
	}
	return err
}

func (l *Limiter) reset(ctx context.Context, set *ruleSet, claim Claim) error {
	it, err := l.item(set, claim)
	if err != nil {
		return err
	}
	plans := map[string]*plan{it.plan.bucket: it.plan}
	for _, p := range *it.rule.others.Load() {
		if claim.Limit == (Limit{}) && p.special == 0 {
			plans[p.bucket] = p
		}
	}
	for _, it.plan = range plans {
		if _, failure := l.adjust(ctx, it, -math.MaxInt); failure != nil {
			err = failure
		}
	}
	return err
}

// adjust looks at or refunds a bucket, wherever it is kept. A refund made while
// the store fails goes to the fallback bucket, and is still an error.
func (l *Limiter) adjust(ctx context.Context, it item, cost int) (store.Result, error) {
	switch it.plan.special {
	case unlimited:
		return store.Result{Remaining: math.MaxInt}, nil
	case denyAll:
		return store.Result{}, nil
	}
	charges, results := make([]store.Charge, 1), make([]store.Result, 1)
	it.fill(&charges[0], cost, scupper.PriorityNormal)
	if err := awaitRefunds(ctx, l.refunds.to(charges)); err != nil {
		return store.Result{}, err
	}
	_, err := l.buckets.Charge(ctx, charges, results)
	switch {
	case err != nil:
	case cost == -math.MaxInt:
		l.lots.discard(&charges[0])
	case cost == 0:
		l.lots.addHeld(&charges[0], &results[0])
	}
	if l.config.Store != nil && (err != nil && cost < 0 || cost == -math.MaxInt) {
		if it.plan = it.rule.fallbackFor(it.plan, l.outage.Replicas()); it.plan.special == 0 {
			it.fill(&charges[0], cost, scupper.PriorityNormal)
			_, _ = l.local.Charge(ctx, charges, results) // fails only on a bad limit
		}
	}
	return results[0], err
}

func (l *Limiter) addClaims(ctx context.Context, d *decision, claims []Claim) error {
	set := l.rules.Load()
	applied := len(set.byName) == 0 // a limiter with no rules allows everything
	for i := range claims {
		claim := &claims[i]
		if err := claim.check(); err != nil {
			return err
		}
		rules := set.unrouted
		if claim.Rule != "" {
			named, err := l.rule(set, claim.Rule)
			if err != nil {
				return err
			}
			rules = []*rule{named}
		}
		for _, r := range rules {
			if claim.Rule == "" && r.When != nil {
				continue
			}
			if r.Reserve > 0 {
				d.priority = scupper.PriorityFrom(ctx)
			}
			if err := d.addClaim(r, claim); err != nil {
				return err
			}
			applied = true
		}
	}
	if !applied {
		return errors.New("ratelimit: no rule applies; pass a Claim, and name its Rule if that has Routes or When")
	}
	if len(claims) == 1 {
		return nil
	}
	// To the store this would look like a failure of its own.
	for _, t := range [...]*tab{&d.enforced, &d.shadowed} {
		if err := store.CheckCharges(t.charges, t.sizedResults()); err != nil {
			return fmt.Errorf("ratelimit: bad claims: %w", err)
		}
	}
	return nil
}

func (d *decision) addClaim(r *rule, claim *Claim) error {
	plan, cost := r.planFor(claim.Limit), claim.Cost
	switch {
	case !r.meters(plan):
		cost = cmp.Or(cost, 1)
	case cost == 0 && !d.measures:
		return fmt.Errorf("ratelimit: rule %q charges afterwards; use Limiter.Do, or give Claim.Cost", r.Name)
	case cost > plan.Burst && plan.special == 0 && !d.measures: // it is no estimate, to be cut to the burst
		d.tabOf(r).refuse(item{rule: r, plan: plan, key: claim.keyFor(r)}, scupper.ReasonCostTooHigh, 0)
		return nil
	}
	d.add(r, plan, claim.keyFor(r), cost)
	return nil
}

func (l *Limiter) item(set *ruleSet, claim Claim) (item, error) {
	r, err := l.rule(set, claim.Rule)
	if err = cmp.Or(err, claim.check()); err != nil {
		return item{}, err
	}
	return item{rule: r, plan: r.planFor(claim.Limit), key: claim.keyFor(r)}, nil
}

func (c *Claim) keyFor(r *rule) string {
	if r.Global {
		return ""
	}
	return c.Key
}

func (c *Claim) check() error {
	if c.Cost < 0 {
		return fmt.Errorf("ratelimit: Claim.Cost is %d, must not be negative", c.Cost)
	}
	if c.Limit == (Limit{}) {
		return nil
	}
	if err := c.Limit.check(); err != nil {
		return fmt.Errorf("ratelimit: Claim.Limit.%w", err)
	}
	return nil
}
