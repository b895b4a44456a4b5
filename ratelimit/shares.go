package ratelimit

import (
	"hash/maphash"
	"sync"
	"time"

	"github.com/scupper-go/scupper/internal/evict"
	"github.com/scupper-go/scupper/internal/usage"
	"github.com/scupper-go/scupper/store"
)

const (
	// maxSharedBuckets bounds the table at about 10 MB.
	maxSharedBuckets = 256

	// mostHeldBack is the part of the burst that the heaviest client leaves to the others.
	mostHeldBack = 0.75

	// shortestMemory keeps a client that asks every few seconds among a bucket's users.
	shortestMemory = 5 * time.Second

	// presence is the use of a client that has asked but got nothing.
	presence = 0.5
)

// seed is for the hashes under which the limiter's tables keep keys, however long those are.
var seed = maphash.MakeSeed()

func bucketID(c *store.Charge) uint64 { return maphash.Comparable(seed, [2]string{c.Name, c.Key}) }

// shares divides the buckets that many clients draw on. A client that has lately taken more
// than an equal share must leave part of the burst, and the more it has taken the more it leaves.
// So the others find tokens, and it still gets all of the rate that they do not use.
type shares struct {
	mu       sync.Mutex
	byBucket map[uint64]*bucketUsage
}

// bucketUsage is the tokens that each client has lately taken from one bucket.
type bucketUsage struct {
	usage.Tally
	halvedAt time.Time
}

// isCeiling reports whether an item is of a Global rule.
func isCeiling(it *item, _ *store.Charge) bool { return it.rule.Global }

// hold sets what the client must leave in each of d's buckets that is shared.
func (s *shares) hold(d *decision, client string, shared func(*item, *store.Charge) bool) {
	d.sharer = maphash.String(seed, client)
	for _, t := range [...]*tab{&d.enforced, &d.shadowed} {
		for i := range t.items {
			if it, c := &t.items[i], &t.charges[i]; shared(it, c) {
				it.usage, it.holdBack = s.join(c, it.plan, d.sharer)
				it.fill(c, c.Cost, d.priority)
			}
		}
	}
}

// join notes that a client wants a bucket, and returns the part of the burst that it must leave.
func (s *shares) join(c *store.Charge, p *plan, client uint64) (u *bucketUsage, holdBack float64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	u = s.usageOf(bucketID(c))
	now := time.Now()
	if halvings := now.Sub(u.halvedAt) / max(p.refillTime(), shortestMemory); halvings > 0 {
		u.Halve(int(halvings))
		u.halvedAt = now
	}
	used := u.Of(client)
	if used == 0 {
		u.Add(client, presence)
	}
	equal := max(u.Total(), float64(p.Burst)) / float64(u.Clients())
	if used <= equal || u.Clients() == 1 {
		return u, 0
	}
	return u, mostHeldBack * (1 - equal/used)
}

func (s *shares) usageOf(bucket uint64) *bucketUsage {
	if u := s.byBucket[bucket]; u != nil {
		return u
	}
	if s.byBucket == nil {
		s.byBucket = map[uint64]*bucketUsage{}
	} else if len(s.byBucket) >= maxSharedBuckets {
		evict.Cheapest(s.byBucket, (*bucketUsage).Total)
	}
	u := &bucketUsage{halvedAt: time.Now()}
	s.byBucket[bucket] = u
	return u
}

// paid counts a tab's charges against the client.
func (s *shares) paid(t *tab, client uint64) {
	for i := range t.items {
		if u := t.items[i].usage; u != nil {
			s.mu.Lock()
			u.Add(client, float64(t.charges[i].Cost))
			s.mu.Unlock()
		}
	}
}
