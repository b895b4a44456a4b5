package ratelimit

import (
	"hash/maphash"
	"sync"
	"time"

	"github.com/scupper-go/scupper/internal/evict"
	"github.com/scupper-go/scupper/store"
)

const (
	// Together these bound the table at about 10 MB. Light clients are forgotten first.
	maxSharedBuckets, maxSharers = 256, 1024

	// mostHeldBack is the part of the burst that the heaviest client leaves to the others.
	mostHeldBack = 0.75

	// shortestMemory keeps a client that asks every few seconds among a bucket's users.
	shortestMemory = 5 * time.Second

	// presence is the use of a client that has asked but got nothing. At under half of it, a client is forgotten.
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
	byBucket map[uint64]*usage
}

// usage is the tokens that each client has lately taken from one bucket.
type usage struct {
	byClient map[uint64]float64
	total    float64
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
func (s *shares) join(c *store.Charge, p *plan, client uint64) (u *usage, holdBack float64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	u = s.usageOf(bucketID(c))
	u.age(time.Now(), max(p.refillTime(), shortestMemory))
	used, known := u.byClient[client]
	if !known {
		if len(u.byClient) >= maxSharers {
			u.total -= evict.Cheapest(u.byClient, func(used float64) float64 { return used })
		}
		u.add(client, presence)
	}
	equal := max(u.total, float64(p.Burst)) / float64(len(u.byClient))
	if used <= equal || len(u.byClient) == 1 {
		return u, 0
	}
	return u, mostHeldBack * (1 - equal/used)
}

func (s *shares) usageOf(bucket uint64) *usage {
	if u := s.byBucket[bucket]; u != nil {
		return u
	}
	if s.byBucket == nil {
		s.byBucket = map[uint64]*usage{}
	} else if len(s.byBucket) >= maxSharedBuckets {
		evict.Cheapest(s.byBucket, func(u *usage) float64 { return u.total })
	}
	u := &usage{byClient: map[uint64]float64{}, halvedAt: time.Now()}
	s.byBucket[bucket] = u
	return u
}

// paid counts a tab's charges against the client.
func (s *shares) paid(t *tab, client uint64) {
	for i := range t.items {
		if u := t.items[i].usage; u != nil {
			s.mu.Lock()
			if _, known := u.byClient[client]; known {
				u.add(client, float64(t.charges[i].Cost))
			}
			s.mu.Unlock()
		}
	}
}

func (u *usage) add(client uint64, tokens float64) {
	u.byClient[client] += tokens
	u.total += tokens
}

// age halves every client's use for each half-life that has passed.
func (u *usage) age(now time.Time, halfLife time.Duration) {
	halvings := now.Sub(u.halvedAt) / halfLife
	if halvings < 1 {
		return
	}
	u.halvedAt, u.total = now, 0
	for client, used := range u.byClient {
		used /= float64(uint64(1) << min(halvings, 63))
		if used < presence/2 {
			delete(u.byClient, client)
			continue
		}
		u.byClient[client] = used
		u.total += used
	}
}
