package ratelimit

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/scupper-go/scupper/internal/evict"
	"github.com/scupper-go/scupper/store"
)

// maxCallees bounds each table that a Transport keeps.
const maxCallees = 16384

// pacers are the buckets of a Transport that has no Store. Unlike a store's, they
// know who waits behind whom, so a call that gives up can hand back its place.
type pacers struct {
	mu       sync.Mutex
	byBucket map[[2]string]*rate.Limiter
}

func (p *pacers) has(c store.Charge) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.byBucket[[2]string{c.Name, c.Key}] != nil
}

// get returns c's pacer, set to c's limit. p must be locked.
func (p *pacers) get(c *store.Charge, now time.Time) *rate.Limiter {
	id, perSecond := [2]string{c.Name, c.Key}, rate.Limit(float64(c.Count)/c.Per.Seconds())
	pacer := p.byBucket[id]
	if pacer == nil {
		if p.byBucket == nil {
			p.byBucket = map[[2]string]*rate.Limiter{}
		} else if len(p.byBucket) >= maxCallees {
			evict.Cheapest(p.byBucket, func(l *rate.Limiter) float64 { return -l.TokensAt(now) / float64(l.Burst()) })
		}
		pacer = rate.NewLimiter(perSecond, c.Burst)
		p.byBucket[id] = pacer
	}
	if pacer.Limit() != perSecond || pacer.Burst() != c.Burst {
		pacer.SetLimitAt(now, perSecond)
		pacer.SetBurstAt(now, c.Burst)
	}
	return pacer
}

// turn is one call's view of the pacers, as a store.
type turn struct {
	pacers       *pacers
	reservations []*rate.Reservation
}

func (t *turn) Charge(_ context.Context, charges []store.Charge, results []store.Result) (bool, error) {
	t.pacers.mu.Lock()
	defer t.pacers.mu.Unlock()
	now, ok := time.Now(), true
	for i := range charges {
		c := &charges[i]
		pacer := t.pacers.get(c, now)
		tokens := pacer.TokensAt(now)
		until := func(wanted int) time.Duration {
			return time.Duration(max(0, float64(wanted)-tokens) * float64(c.Per) / float64(c.Count))
		}
		results[i] = store.Result{Remaining: int(max(0, tokens)), Wait: until(max(c.Cost, 1) + c.Reserve), FullAfter: until(c.Burst)}
		results[i].Refused = c.Cost > 0 && results[i].Wait > c.MaxWait
		ok = ok && !results[i].Refused
	}
	for i := 0; ok && i < len(charges); i++ {
		// A negative cost adds tokens, up to the burst.
		t.reservations = append(t.reservations, t.pacers.get(&charges[i], now).ReserveN(now, charges[i].Cost))
	}
	return ok, nil
}

func (t *turn) cancel() {
	t.pacers.mu.Lock()
	defer t.pacers.mu.Unlock()
	for _, reservation := range t.reservations {
		reservation.Cancel()
	}
}
