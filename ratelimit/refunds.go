package ratelimit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"weak"

	"github.com/scupper-go/scupper/store"
)

// These bound the refunds on their way at 4,096. Any more hold up their responses.
const refundShards, refundsPerShard = 16, 256

// refunds are those that are on their way to the Store, by bucket, and likewise the charges made afterwards.
type refunds [refundShards]refundShard

type refundShard struct {
	mu      sync.Mutex
	pending []pendingRefund
}

type pendingRefund struct {
	bucket uint64
	done   chan struct{}
	debt   bool // it takes tokens
}

// add notes a refund, unless there are too many.
func (rs *refunds) add(p pendingRefund) bool {
	s := &rs[p.bucket%refundShards]
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.pending) >= refundsPerShard {
		return false
	}
	s.pending = append(s.pending, p)
	return true
}

func (rs *refunds) remove(p pendingRefund) {
	s := &rs[p.bucket%refundShards]
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.Index(s.pending, p); i >= 0 {
		s.pending = slices.Delete(s.pending, i, i+1)
	}
}

// to returns the refunds to the buckets of some charges.
func (rs *refunds) to(charges []store.Charge) (found []pendingRefund) {
	for i := range charges {
		id := bucketID(&charges[i])
		s := &rs[id%refundShards]
		s.mu.Lock()
		for _, p := range s.pending {
			if p.bucket == id {
				found = append(found, p)
			}
		}
		s.mu.Unlock()
	}
	return found
}

func (rs *refunds) all() (all []pendingRefund) {
	for i := range rs {
		rs[i].mu.Lock()
		all = append(all, rs[i].pending...)
		rs[i].mu.Unlock()
	}
	return all
}

func awaitRefunds(ctx context.Context, pending []pendingRefund) error {
	for _, p := range pending {
		select {
		case <-p.done:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// awaitDebts waits for those of the payments that take tokens, so that no request gets ahead of them.
func awaitDebts(ctx context.Context, pending []pendingRefund) error {
	return awaitRefunds(ctx, slices.DeleteFunc(slices.Clone(pending), func(p pendingRefund) bool { return !p.debt }))
}

func refundOf(c store.Charge) store.Charge {
	c.Cost = -c.Cost
	return c
}

// sameShare returns what tokens taken under one burst are worth under another. A bucket keeps its
// share of a full one when its limit changes, so they must go back as the share that they were.
func sameShare(tokens, oldBurst, newBurst int) int {
	if oldBurst == newBurst {
		return tokens
	}
	return int(float64(tokens) * float64(newBurst) / float64(oldBurst))
}

// refundUnless gives back what the rules with ChargeIf took, unless they count
// this status. Zero stands for a refusal by another guard, which none counts.
func (l *Limiter) refundUnless(d *decision, status int) {
	for _, t := range [...]*tab{&d.enforced, &d.shadowed} {
		if !t.byStatus || t.paidTo == nil {
			continue
		}
		_, urgent := t.paidTo.(*store.Memory) // which is quicker than starting a goroutine
		refunds := t.charges[:0]
		for i, c := range t.charges {
			it := &t.items[i]
			if counts := it.rule.ChargeIf; counts == nil || status != 0 && counts(status) {
				continue
			}
			if t.paidTo != store.Buckets(l.local) && it.mayTakeAhead(&c) && l.lots.putBack(&c) {
				continue
			}
			// The client's next request may need these tokens, and may go to another replica.
			urgent = urgent || t.results[i].Remaining < max(c.Cost, c.Burst/2)
			refunds = append(refunds, refundOf(c))
		}
		switch {
		case len(refunds) == 0:
		case urgent:
			// If this fails the request stays charged, which errs on the safe side.
			_, _ = t.paidTo.Charge(context.Background(), refunds, t.results)
		default:
			l.refundSoon(slices.Clone(refunds))
		}
	}
}

// refundSoon sends refunds to the Store, and waits for them only if too many are on their way.
func (l *Limiter) refundSoon(charges []store.Charge) {
	if len(charges) == 0 {
		return
	}
	l.sendSoon(charges, func() {
		if _, err := l.buckets.Charge(context.Background(), charges, make([]store.Result, len(charges))); err != nil {
			l.outage.Failed(err) // and they stay charged
		}
	})
}

// sendSoon calls send in the background, and lists the charges as on their way until it returns.
// It waits for that only if too many are. The channel is closed then.
func (l *Limiter) sendSoon(charges []store.Charge, send func()) <-chan struct{} {
	done, noted := make(chan struct{}), true
	pending := func(c *store.Charge) pendingRefund { return pendingRefund{bucketID(c), done, c.Cost > 0} }
	for i := range charges {
		noted = l.refunds.add(pending(&charges[i])) && noted
	}
	go func() {
		send()
		for i := range charges {
			l.refunds.remove(pending(&charges[i]))
		}
		close(done)
	}()
	if !noted {
		<-done
	}
	return done
}

// Flush gives back the tokens that rules with HotKeys have taken ahead, and waits for the refunds
// and charges that are on their way to the Store. Call it after the server has shut down, unless the Store has
// the method OnClose(func(context.Context) error), through which it is called for you. The limiter
// goes on working.
func (l *Limiter) Flush(ctx context.Context) error {
	lots := l.lots.all()
	failures := make(chan error, len(lots))
	for _, lot := range lots {
		go func() {
			lot.calling.Lock()
			defer lot.calling.Unlock()
			lot.shard.mu.Lock()
			defer lot.shard.mu.Unlock()
			failures <- lot.giveBack(ctx)
		}()
	}
	err := awaitRefunds(ctx, l.refunds.all())
	for range lots {
		select {
		case failure := <-failures:
			err = cmp.Or(err, failure)
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if err != nil {
		return fmt.Errorf("ratelimit: Flush: %w", err)
	}
	return nil
}

// flushOnClose has the Store flush the limiter before it closes, if it can. The Store does not keep
// the limiter alive; a lot or a refund does.
func (l *Limiter) flushOnClose() {
	closer, ok := l.config.Store.(interface {
		OnClose(func(context.Context) error)
	})
	if !ok {
		return
	}
	limiter := weak.Make(l)
	closer.OnClose(func(ctx context.Context) error {
		if l := limiter.Value(); l != nil {
			return l.Flush(ctx)
		}
		return nil
	})
}
