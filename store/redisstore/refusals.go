package redisstore

import (
	"hash/maphash"
	"sync"
	"time"

	"github.com/scupper-go/scupper/internal/evict"
	"github.com/scupper-go/scupper/internal/gcra"
)

const (
	// refusalLife is how long a reset or refund made by another replica can go
	// unseen, and how often a refused client's flood reaches Redis.
	refusalLife = time.Second

	// Together these hold 65,536 refused clients, in about 5 MB.
	refusalShards, refusalsPerShard = 64, 1024
)

// refusals remembers the debts of buckets that refused. Other replicas only add
// to a debt, short of a refund, so what it would refuse Redis would refuse too.
type refusals struct {
	nameSeed, keySeed maphash.Seed
	shards            [refusalShards]refusalShard
}

type refusalShard struct {
	mu      sync.Mutex
	byID    map[uint64]refusal
	refunds uint64
}

type refusal struct {
	at         time.Duration
	debt, span float64
}

// memo is what was remembered of one bucket when a charge began.
type memo struct {
	refusal
	id      uint64
	refunds uint64
}

func newRefusals() *refusals {
	r := &refusals{nameSeed: maphash.MakeSeed(), keySeed: maphash.MakeSeed()}
	for i := range r.shards {
		r.shards[i].byID = map[uint64]refusal{}
	}
	return r
}

func (r *refusals) recall(name, key string) memo {
	id := maphash.String(r.nameSeed, name) ^ maphash.String(r.keySeed, key)
	s := &r.shards[id%refusalShards]
	s.mu.Lock()
	defer s.mu.Unlock()
	return memo{s.byID[id], id, s.refunds}
}

// remember keeps a refusal, unless a refund may have overtaken it.
func (r *refusals) remember(m memo, terms *gcra.Terms, debt float64, now time.Duration) {
	s := &r.shards[m.id%refusalShards]
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, kept := s.byID[m.id]; !kept && len(s.byID) >= refusalsPerShard {
		evict.Cheapest(s.byID, func(r refusal) float64 { return r.debtAt(now) })
	}
	if s.refunds == m.refunds {
		s.byID[m.id] = refusal{now, debt, terms.Span}
	}
}

func (r *refusals) forget(m memo) {
	s := &r.shards[m.id%refusalShards]
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byID, m.id)
	s.refunds++
}

func (r refusal) debtAt(now time.Duration) float64 { return r.debt - float64(max(now-r.at, 0)) }

func (r refusal) fresh(now time.Duration) bool { return now-r.at < refusalLife }

// refuses reports whether the remembered debt refuses a charge on these terms.
func (r refusal) refuses(terms *gcra.Terms, now time.Duration) (debt float64, refused bool) {
	debt = max(r.debtAt(now), 0)
	return debt, r.span == terms.Span && !terms.Fits(debt)
}
