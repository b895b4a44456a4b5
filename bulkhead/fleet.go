package bulkhead

import (
	"cmp"
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/backoff"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/store"
)

// fleetPoll is how long a full fleet is taken to stay full, so that a flood does not
// reach the store, and how often at most a waiter asks again.
const fleetPoll = 50 * time.Millisecond

// joinFleet gets a lease for a claim that holds a local place, or gives that up.
func (b *Bulkhead) joinFleet(ctx context.Context, c *claim, shadow bool) {
	if c.giveUp.IsZero() {
		c.giveUp = time.Now().Add(b.config.MaxWait)
	}
	for {
		if c.reason = b.tryFleet(c); c.reason == 0 {
			return
		}
		pause := min(backoff.Jittered(fleetPoll, fleetPoll, 0), time.Until(c.giveUp))
		if shadow || pause <= 0 || c.reason != scupper.ReasonBulkheadFull || guard.Sleep(ctx, pause) != nil {
			c.rule = ruleFleet
			b.release(c)
			return
		}
	}
}

// tryFleet returns why the claim cannot have a lease now, or zero if it has one.
func (b *Bulkhead) tryFleet(c *claim) scupper.Reason {
	b.mu.Lock()
	slots := b.places.FleetMax
	full := time.Now().Before(c.compartment.fullUntil)
	b.mu.Unlock()
	if full {
		return scupper.ReasonBulkheadFull
	}

	l := &lease{bulkhead: b, Lease: store.Lease{Name: b.base.Name, Key: c.key, Holder: rand.Text(), Slots: slots, TTL: b.config.LeaseTTL}}
	// Not the caller's context: a lease taken for one who has gone would sit unused.
	pool, err := b.config.Store.Hold(context.Background(), l.Lease)
	b.noteStore(err)
	share := cmp.Or(b.config.Fallback, max(1, slots/b.outage.Replicas()))

	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case err == nil && !pool.Held:
		c.compartment.fullUntil = time.Now().Add(fleetPoll)
		return scupper.ReasonBulkheadFull
	case err != nil && b.config.Outage == store.PolicyRefuse:
		return scupper.ReasonStoreUnavailable
	case err != nil && b.config.Outage == store.PolicyLocal && c.compartment.leased >= share:
		return scupper.ReasonBulkheadFull
	}
	c.compartment.leased++
	c.lease = l
	l.plan()
	return 0
}

func (b *Bulkhead) noteStore(err error) {
	if err != nil {
		b.outage.Failed(err)
	} else {
		b.outage.Worked()
	}
}

// lease is a place in the fleet, kept while the work runs.
type lease struct {
	store.Lease
	bulkhead *Bulkhead

	mu    sync.Mutex
	timer *time.Timer
	ended bool
}

// plan schedules the next renewal, and reports false if the lease has ended. Two
// renewals in a row can fail before it expires.
func (l *lease) plan() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.ended {
		l.timer = time.AfterFunc(l.TTL/3, l.renew)
	}
	return !l.ended
}

// renew holds again, which also takes a place for work that began in an outage or
// whose lease the store has lost.
func (l *lease) renew() {
	_, err := l.bulkhead.config.Store.Hold(context.Background(), l.Lease)
	l.bulkhead.noteStore(err)
	if !l.plan() { // it ended meanwhile, and may just have been taken again
		l.release()
	}
}

func (l *lease) end() {
	l.mu.Lock()
	l.ended = true
	l.timer.Stop()
	l.mu.Unlock()
	l.release()
}

// release may fail, and the lease then expires.
func (l *lease) release() {
	l.bulkhead.noteStore(l.bulkhead.config.Store.Release(context.Background(), l.Lease))
}
