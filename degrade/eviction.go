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

// makeRoom evicts until all fits. The newcomer is always a candidate, so it displaces only weaker claims.
func (s *storage) makeRoom(newcomer *slot, now time.Duration) {
	if newcomer.weight > s.capacity {
		s.remove(newcomer)
	}
	for s.bytes > s.capacity {
		victim := weakest(s, s.slots, func(_ slotKey, sl *slot) *slot { return sl }, newcomer, now)
		for _, a := range s.heaviest {
			if a != nil {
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
	aClient, aUser := s.burdens(a)
	bClient, bUser := s.burdens(b)
	return cmp.Or(
		cmp.Compare(bClient, aClient),
		cmp.Compare(bUser, aUser),
		cmp.Compare(a.worth(now), b.worth(now)),
		cmp.Compare(a.lastUsed.Load(), b.lastUsed.Load()),
	)
}

// burdens returns the bytes that count against a slot for its client and for its user. They are the
// same for all who are within their share.
func (s *storage) burdens(sl *slot) (client, user int) {
	client, user = sl.accounts[0].held(), sl.accounts[1].held()
	if sl.common {
		client /= commonDiscount
	}
	share := s.capacity / smallShare
	return max(client, share), max(user, share)
}
