package degrade

import (
	"cmp"
	"sync/atomic"
	"time"
)

const (
	// A client or user with no more than this part of the capacity is within its share.
	smallShare = 64

	// An entry that several clients have fetched counts this much less against the one that is charged for it.
	commonDiscount = 16

	// Uses are counted up to maxUses, and are worth half as much after each useHalfLife with no more.
	maxUses     = 15
	useHalfLife = 15 * time.Minute

	// rivals is how many slots of each set are compared to choose the one that goes.
	rivals = 8
)

// usage is how much an entry is wanted.
type usage struct {
	uses     atomic.Int32
	lastUsed atomic.Int64
	common   bool // more than one client has fetched it
}

// touch counts a use. For a popular entry it seldom writes, so that cores can share the memory.
func (u *usage) touch(now time.Duration) {
	if u.uses.Load() < maxUses {
		u.uses.Add(1)
	}
	if now-time.Duration(u.lastUsed.Load()) >= time.Second {
		u.lastUsed.Store(int64(now))
	}
}

func (u *usage) worth(now time.Duration) int32 {
	return u.uses.Load() >> (max(now-time.Duration(u.lastUsed.Load()), 0) / useHalfLife)
}

// account is what one client or user has stored.
type account struct {
	bytes int
	slots slotSet
}

// ledger is who has stored how much.
type ledger struct {
	accounts map[tag]*account
	heaviest [2]tag // the client and the user with the most, of those lately charged or compared

	// evicted remembers the uses of some entries that have gone, so that a page can earn a place in a full cache.
	evicted [1024]struct {
		page tag
		uses int32
	}
}

func (p *provenance) owners() [2]tag { return [2]tag{p.client, p.user} }

func (l *ledger) held(owner tag) int {
	if a := l.accounts[owner]; a != nil {
		return a.bytes
	}
	return 0
}

func (l *ledger) charge(sl *slot) {
	for _, owner := range sl.owners() {
		if owner == 0 {
			continue
		}
		if l.accounts[owner] == nil {
			l.accounts[owner] = &account{slots: slotSet{}}
		}
		a := l.accounts[owner]
		a.bytes += sl.weight
		a.slots[sl] = struct{}{}
	}
	l.weigh(sl)
}

func (l *ledger) refund(sl *slot) {
	for _, owner := range sl.owners() {
		if a := l.accounts[owner]; a != nil {
			a.bytes -= sl.weight
			delete(a.slots, sl)
			if len(a.slots) == 0 {
				delete(l.accounts, owner)
			}
		}
	}
}

// weigh notes whether a slot's owners are now the heaviest.
func (l *ledger) weigh(sl *slot) {
	for i, owner := range sl.owners() {
		if l.held(owner) > l.held(l.heaviest[i]) {
			l.heaviest[i] = owner
		}
	}
}

// inherit gives a slot the history of the one that it renews. Of two clients the lighter is charged, so
// that a greedy one cannot take a page down with its own.
func (l *ledger) inherit(fresh, old *slot) {
	fresh.uses.Store(old.uses.Load())
	fresh.common = old.common || fresh.client != old.client
	if fresh.asker != old.asker {
		fresh.asker = 0
	}
	if l.held(old.client)-old.weight <= l.held(fresh.client) {
		fresh.client = old.client
	}
}

// recall returns the uses that a page had when it was evicted, or zero.
func (l *ledger) recall(page tag) int32 {
	if memory := l.evicted[page%tag(len(l.evicted))]; memory.page == page {
		return memory.uses
	}
	return 0
}

// makeRoom evicts until all fits. The newcomer is always a candidate, so it displaces only weaker claims.
func (s *storage) makeRoom(newcomer *slot, now time.Duration) {
	if newcomer.weight > s.capacity {
		s.remove(newcomer)
	}
	for s.bytes > s.capacity {
		victim := weakest(s, s.slots, func(_ slotKey, sl *slot) *slot { return sl }, newcomer, now)
		for _, owner := range s.heaviest {
			if a := s.accounts[owner]; a != nil {
				victim = weakest(s, a.slots, func(sl *slot, _ struct{}) *slot { return sl }, victim, now)
			}
		}
		memory := &s.evicted[victim.page%tag(len(s.evicted))]
		memory.page, memory.uses = victim.page, victim.worth(now)
		s.remove(victim)
	}
}

// weakest returns the slot with the least claim to stay, of a candidate and a few taken at random from m.
func weakest[K comparable, V any](s *storage, m map[K]V, slotOf func(K, V) *slot, candidate *slot, now time.Duration) *slot {
	seen := 0
	for key, value := range m {
		sl := slotOf(key, value)
		s.weigh(sl)
		if s.compareClaims(sl, candidate, now) < 0 {
			candidate = sl
		}
		seen++
		if seen == rivals {
			break
		}
	}
	return candidate
}

// compareClaims is negative if a should go before b. What has expired goes first, then what belongs to
// the client or user furthest over its share, then what is least used, and then the oldest.
func (s *storage) compareClaims(a, b *slot, now time.Duration) int {
	if expired := a.entry.expired(now); expired != b.entry.expired(now) {
		if expired {
			return -1
		}
		return 1
	}
	return cmp.Or(
		cmp.Compare(s.burden(b, b.client), s.burden(a, a.client)),
		cmp.Compare(s.burden(b, b.user), s.burden(a, a.user)),
		cmp.Compare(a.worth(now), b.worth(now)),
		cmp.Compare(a.lastUsed.Load(), b.lastUsed.Load()),
	)
}

// burden is the bytes that count against a slot for having this owner. It is the same for all small owners.
func (s *storage) burden(sl *slot, owner tag) int {
	held := s.held(owner)
	if sl.common && owner == sl.client {
		held /= commonDiscount
	}
	return max(held, s.capacity/smallShare)
}
