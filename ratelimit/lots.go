package ratelimit

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/scupper-go/scupper/internal/clock"
	"github.com/scupper-go/scupper/internal/evict"
	"github.com/scupper-go/scupper/store"
)

const (
	// busyRequests is how many requests in a term make a key busy.
	busyRequests = 8

	// These bound the table at 16,384 lots and 65,536 tallies: about 12 MB, and 28 MB if every key
	// is of the greatest length.
	lotShards, lotsPerShard, talliesPerShard = 64, 256, 1024
	maxHotKeyLength                          = 1024
)

// lots finds the busy keys of the rules with HotKeys, and keeps the tokens taken ahead for them.
type lots [lotShards]lotShard

type lotShard struct {
	mu      sync.Mutex
	lots    map[uint64]*lot  // by bucketID
	tallies map[uint64]tally // of the keys that have no lot
	_       [40]byte         // keeps neighbouring locks out of one cache line
}

// tally is what has been asked of a bucket since a time.
type tally struct {
	since            time.Duration
	requests, tokens int
}

// inTerm returns the tokens that a term would take at the same pace, up to most.
func (t tally) inTerm(now time.Duration, most int) int {
	return int(min(float64(t.tokens)*float64(term)/float64(max(now-t.since, 1)), float64(most)))
}

// lock returns a bucket's id, and its shard, locked.
func (ls *lots) lock(c *store.Charge) (uint64, *lotShard) {
	id := bucketID(c)
	s := &ls[id%lotShards]
	s.mu.Lock()
	return id, s
}

// spend pays a charge from its bucket's lot, if it can. If not, the tokens in the lot count towards
// the charge's reserve, which it lowers.
func (ls *lots) spend(c *store.Charge, result *store.Result) bool {
	id, s := ls.lock(c)
	defer s.mu.Unlock()
	lot := s.lots[id]
	if lot == nil {
		return false
	}
	if lot.spend(c, result) {
		return true
	}
	c.Reserve = max(c.Reserve-lot.held, 0)
	return false
}

// putBack returns a charge's tokens to its bucket's lot, if that has room.
func (ls *lots) putBack(c *store.Charge) bool {
	id, s := ls.lock(c)
	defer s.mu.Unlock()
	lot := s.lots[id]
	if lot == nil || lot.state != lotReady || !lot.hasLimitOf(c) || lot.held+c.Cost > lot.size {
		return false
	}
	lot.held += c.Cost
	return true
}

// addHeld adds the tokens in a bucket's lot to the store's description of that bucket.
func (ls *lots) addHeld(c *store.Charge, result *store.Result) {
	id, s := ls.lock(c)
	defer s.mu.Unlock()
	if lot := s.lots[id]; lot != nil && lot.hasLimitOf(c) && lot.held > 0 {
		result.Remaining, result.Wait = min(result.Remaining+lot.held, c.Burst), 0
		result.FullAfter = max(result.FullAfter-timeToGain(lot.held, c), 0)
	}
}

// discard ends a bucket's lot, and gives nothing back.
func (ls *lots) discard(c *store.Charge) {
	id, s := ls.lock(c)
	defer s.mu.Unlock()
	if lot := s.lots[id]; lot != nil {
		lot.held = 0
		lot.end()
	}
}

func (ls *lots) all() (all []*lot) {
	for i := range ls {
		ls[i].mu.Lock()
		all = slices.AppendSeq(all, maps.Values(ls[i].lots))
		ls[i].mu.Unlock()
	}
	return all
}

// notePaid learns from a charge that the store has made, and starts a lot once its key is busy.
func (l *Limiter) notePaid(c *store.Charge, result *store.Result) {
	id, s := l.lots.lock(c)
	defer s.mu.Unlock()
	if lot := s.lots[id]; lot != nil {
		lot.level = result.Remaining + c.Reserve
		if lot.level < marginOf(c) {
			lot.end()
		}
		return
	}
	if result.Remaining < marginOf(c)+allowanceOf(c) || c.Cost*2 > max(l.largestLot(c), minLot) {
		return
	}
	now := clock.Now()
	demand := s.count(id, c.Cost, now)
	if demand.requests < busyRequests || len(s.lots) >= lotsPerShard {
		return
	}
	delete(s.tallies, id)
	lot := &lot{
		limiter: l, shard: s, id: id, state: lotRefilling, expires: now, demand: demand, requests: demand.requests,
		bucket: store.Charge{Name: c.Name, Key: strings.Clone(c.Key), Count: c.Count, Per: c.Per, Burst: c.Burst},
	}
	s.lots[id] = lot
	lot.timer = time.AfterFunc(0, lot.tend)
}

// count adds a request to a bucket's tally, and returns that.
func (s *lotShard) count(id uint64, cost int, now time.Duration) tally {
	t, found := s.tallies[id]
	switch {
	case s.tallies == nil:
		s.lots, s.tallies = map[uint64]*lot{}, map[uint64]tally{}
	case !found && len(s.tallies) >= talliesPerShard:
		evict.Cheapest(s.tallies, func(t tally) float64 { return float64(t.since + time.Duration(t.requests)*term) })
	}
	if !found || now-t.since > term {
		t = tally{since: now}
	}
	t.requests++
	t.tokens += cost
	s.tallies[id] = t
	return t
}

// mayTakeAhead reports whether a lot could pay an item's charge.
func (it *item) mayTakeAhead(c *store.Charge) bool {
	return it.rule.HotKeys && !it.metered() && c.Cost > 0 && allowanceOf(c) >= minLot && len(c.Key) <= maxHotKeyLength
}

// payAhead makes a tab's charges, all or none: from lots where it can, and the rest in the store.
// It also reports whether it called the store.
func (l *Limiter) payAhead(ctx context.Context, t *tab) (called bool, err error) {
	t.results, t.rest = t.sizedResults(), t.rest[:0]
	var spent uint64 // a bit for each charge
	for i, c := range t.charges {
		if t.items[i].mayTakeAhead(&c) && l.lots.spend(&c, &t.results[i]) {
			spent |= 1 << i
		} else {
			t.rest = append(t.rest, c)
		}
	}
	if len(t.rest) == 0 {
		t.paidTo = l.buckets
		return false, nil
	}
	t.restResults = slices.Grow(t.restResults[:0], len(t.rest))[:len(t.rest)]
	ok, err := l.buckets.Charge(ctx, t.rest, t.restResults)
	paid, next := ok && err == nil, 0
	var refunds []store.Charge
	for i := range t.charges {
		switch c := &t.charges[i]; {
		case spent&(1<<i) == 0:
			t.results[i] = t.restResults[next]
			if paid && t.items[i].mayTakeAhead(c) {
				l.notePaid(&t.rest[next], &t.results[i])
			}
			next++
		case !paid && !l.lots.putBack(c):
			refunds = append(refunds, refundOf(*c))
		}
	}
	l.refundSoon(refunds)
	return true, t.settle(l.buckets, ok, err)
}
