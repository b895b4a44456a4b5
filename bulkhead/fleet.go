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
	"github.com/scupper-go/scupper/internal/stopwatch"
	"github.com/scupper-go/scupper/store"
)

// fleetPoll is how long a full fleet is taken to stay full, so that a flood does not
// reach the store, and how often at most a waiter asks again.
const fleetPoll = 50 * time.Millisecond

const (
	// releaseRetry is how soon after a store recovers it gets back the places that
	// were released while it failed.
	releaseRetry = 100 * time.Millisecond

	// failsAtOnce is the time within which a store that knows it is down returns its
	// error. A call that took longer may have been sent, and may yet take effect.
	failsAtOnce = time.Millisecond
)

// fleetView is what a process knows of one compartment across the fleet.
type fleetView struct {
	leased    int // the part of the work in progress here that has a lease
	elsewhere int // the leases of other processes, when the store was last asked

	// The store had no place to give, out of so many slots, shortly before fullUntil.
	fullAt    int
	fullUntil time.Time

	nextCensus time.Time
}

// capacity returns how many of the fleet's slots other processes leave to this one.
func (f *fleetView) capacity(slots int) int { return max(1, slots-f.elsewhere) }

func (f *fleetView) released() {
	f.leased--
	f.fullUntil = time.Time{}
}

// joinFleet gets a lease for a claim that holds a local place, or gives that up.
func (b *Bulkhead) joinFleet(ctx context.Context, c *claim, shadow bool) {
	defer stopwatch.Pause(ctx).Resume()
	began := time.Now()
	b.census(c.member())
	c.rule = ruleFleet
	var victim *watch
	for {
		c.reason = b.tryFleet(c)
		if c.reason == 0 {
			return
		}
		if shadow || c.reason != scupper.ReasonBulkheadFull {
			break
		}
		b.mu.Lock()
		owed := b.owed(c, time.Now())
		b.mu.Unlock()
		if c.giveUp.IsZero() && (owed || b.config.MaxWait > 0) {
			c.giveUp = began.Add(b.patience())
		}
		if owed {
			victim = b.recallFor(c, nil, victim)
		}
		pause := min(backoff.Jittered(fleetPoll, fleetPoll, 0), time.Until(c.giveUp))
		if pause <= 0 || guard.Sleep(ctx, pause) != nil {
			break
		}
	}
	if time.Since(began) >= owedWait {
		b.mu.Lock()
		b.waitedInVain(c)
		b.mu.Unlock()
	}
	b.release(c)
}

// tryFleet returns why the claim cannot have a lease now, or zero if it has one.
func (b *Bulkhead) tryFleet(c *claim) scupper.Reason {
	fleet, now := &c.compartment.fleet, time.Now()
	b.mu.Lock()
	slots := b.places.FleetMax
	headroom := 0
	if client := c.parties[byClientInCompartment]; client != nil {
		headroom = client.headroom(fleet.capacity(slots), c.compartment.inFlight, 1, now)
	}
	full := now.Before(fleet.fullUntil) && slots-headroom <= fleet.fullAt
	b.mu.Unlock()
	if full {
		return scupper.ReasonBulkheadFull
	}

	l := &lease{bulkhead: b, member: c.member(), Lease: store.Lease{Name: b.base.Name, Key: c.key, Holder: rand.Text(), Slots: slots - headroom, TTL: b.config.LeaseTTL}}
	// Not the caller's context: a lease taken for one who has gone would sit unused.
	pool, err := l.hold()
	share := cmp.Or(b.config.Fallback, max(1, slots/b.outage.Replicas()))

	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case err == nil && !pool.Held:
		fleet.elsewhere = max(0, pool.InUse-fleet.leased)
		fleet.fullAt, fleet.fullUntil = max(pool.InUse, l.Slots), time.Now().Add(fleetPoll)
		return scupper.ReasonBulkheadFull
	case err == nil:
		fleet.elsewhere = max(0, pool.InUse-fleet.leased-1)
	case b.config.Outage == store.PolicyRefuse:
		l.releaseLater()
		return scupper.ReasonStoreUnavailable
	case b.config.Outage == store.PolicyLocal:
		fleet.elsewhere = max(0, slots-share)
		if fleet.leased >= share-min(headroom, share/2) {
			l.releaseLater()
			return scupper.ReasonBulkheadFull
		}
	}
	fleet.leased++
	l.Slots, c.lease = slots, l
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
	member   member

	mu          sync.Mutex
	timer       *time.Timer
	ended       bool
	storedUntil time.Time // when the store, if it has the lease at all, lets it expire
}

// hold takes or renews the lease.
func (l *lease) hold() (store.Occupancy, error) {
	began := time.Now()
	pool, err := l.bulkhead.config.Store.Hold(context.Background(), l.Lease)
	if now := time.Now(); err == nil || now.Sub(began) >= failsAtOnce {
		l.mu.Lock()
		l.storedUntil = now.Add(l.TTL)
		l.mu.Unlock()
	}
	l.bulkhead.noteStore(err)
	return pool, err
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
	pool, err := l.hold()
	if !l.plan() { // it ended meanwhile, and may just have been taken again
		l.release()
	} else if err == nil {
		l.bulkhead.giveWay(l.member, l.Slots-pool.InUse)
	}
}

func (l *lease) end() {
	l.mu.Lock()
	l.ended = true
	l.timer.Stop()
	l.mu.Unlock()
	l.release()
}

func (l *lease) release() {
	err := l.bulkhead.config.Store.Release(context.Background(), l.Lease)
	l.bulkhead.noteStore(err)
	if err != nil {
		l.releaseLater()
	}
}

// releaseLater keeps trying to release the lease for as long as the store may have it.
func (l *lease) releaseLater() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Now().Before(l.storedUntil) {
		time.AfterFunc(releaseRetry, func() {
			if l.bulkhead.config.Store.Release(context.Background(), l.Lease) != nil {
				l.releaseLater()
			}
		})
	}
}
