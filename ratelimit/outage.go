package ratelimit

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/store"
)

// outageLinger keeps the state steady while one shard fails and others work. It
// is also the Retry-After of a request that could not be checked.
const outageLinger = time.Second

// outage is what the limiter has seen of its store's failures.
type outage struct {
	active atomic.Bool
	last   atomic.Int64 // a Duration since the limiter was made
	errors atomic.Uint64
}

func (l *Limiter) storeFailed(err error) {
	l.outage.errors.Add(1)
	l.outage.last.Store(int64(time.Since(l.start)))
	if !l.outage.active.Load() && l.outage.active.CompareAndSwap(false, true) {
		l.base.Emit(scupper.Event{Kind: scupper.EventStateChanged, From: scupper.StateNormal, To: scupper.StateFallback, Err: err})
	}
}

func (l *Limiter) storeWorked() {
	quiet := time.Since(l.start) - time.Duration(l.outage.last.Load())
	if quiet >= outageLinger && l.outage.active.CompareAndSwap(true, false) {
		l.base.Emit(scupper.Event{Kind: scupper.EventStateChanged, From: scupper.StateFallback, To: scupper.StateNormal})
	}
}

func (l *Limiter) replicas() int {
	seen := 1
	if fleet, ok := l.buckets.(store.Fleet); ok {
		seen = fleet.Replicas(l.base.Name)
	}
	if l.config.Replicas > 0 {
		return l.config.Replicas
	}
	return max(seen, 1)
}

// chargeWithoutStore follows the outage policy.
func (l *Limiter) chargeWithoutStore(ctx context.Context, t *tab, priority scupper.Priority) error {
	switch l.config.Outage {
	case store.PolicyAllow:
		return nil
	case store.PolicyRefuse:
		t.refuse(t.items[0], scupper.ReasonStoreUnavailable, outageLinger)
		return nil
	default:
	}
	replicas, kept := l.replicas(), 0
	for i, it := range t.items {
		cost, maxWait := t.charges[i].Cost, t.charges[i].MaxWait
		if it.plan = it.rule.fallbackFor(it.plan, replicas); it.plan.special == unlimited {
			continue
		}
		if cost > it.plan.Burst { // true of DenyAll too
			t.refuse(it, scupper.ReasonStoreUnavailable, outageLinger)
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
