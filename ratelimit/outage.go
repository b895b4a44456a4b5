package ratelimit

import (
	"context"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/store"
)

// chargeWithoutStore follows the outage policy.
func (l *Limiter) chargeWithoutStore(ctx context.Context, t *tab, priority scupper.Priority) error {
	switch l.config.Outage {
	case store.PolicyAllow:
		return nil
	case store.PolicyRefuse:
		t.refuse(t.items[0], scupper.ReasonStoreUnavailable, guard.OutageLinger)
		return nil
	default:
	}
	replicas, guessing, kept := l.outage.Replicas(), l.outage.Guessing(), 0
	for i, it := range t.items {
		cost, maxWait := t.charges[i].Cost, t.charges[i].MaxWait
		shares := replicas
		if guessing && cost > 0 { // a guess must not make a request impossible
			shares = max(1, min(replicas, it.plan.Burst/cost))
		}
		it.plan = it.rule.fallbackFor(it.plan, shares)
		if it.plan.special == unlimited {
			continue
		}
		if it.metered() && it.plan.special == 0 {
			cost = min(cost, it.plan.Burst)
		}
		if cost > it.plan.Burst { // true of DenyAll too
			t.refuse(it, scupper.ReasonStoreUnavailable, guard.OutageLinger)
			return nil
		}
		t.items[kept] = it
		it.fill(&t.charges[kept], cost, priority)
		t.charges[kept].MaxWait = maxWait
		kept++
	}
	t.items, t.charges = t.items[:kept], t.charges[:kept]
	return t.pay(ctx, l.local)
}
