package overload

import (
	"cmp"
	"iter"
	"sync/atomic"
	"time"
)

// The table holds 1,024 kinds. Its sets are large, because a kind that is dropped from a full one comes back
// with no usual demand, and so looks like a surge.
const kindSets, kindWays = 64, 16

// kinds is a table that can be read and added to without the lock.
type kinds struct {
	sets  [kindSets][kindWays]atomic.Pointer[kind]
	other [2]kind // shared by those for which there is no room
}

// Identify notes a client's visit, and finds the ticket's kind from the hash of its route. It calls
// name only for a new kind, and needs no lock.
//
// What strangers ask of a route is a kind apart from what regulars do. So a flood of strangers
// neither shares a window with the regulars, nor changes what is known of their requests.
func (c *Core) Identify(t *Ticket, now time.Duration, route uint64, name func() string) {
	regular := c.regulars.see(t.Client, now, time.Duration(c.trouble.Load()))
	t.kind = c.kinds.find(route<<1|uint64(side(regular)), now, name)
}

func (t *kinds) find(id uint64, now time.Duration, name func() string) *kind {
	if k := t.lookup(id); k != nil {
		return k
	}
	for i := range kindWays {
		if place := &t.sets[id%kindSets][i]; place.Load() == nil {
			k := &kind{id: id, name: name(), folded: now, fastestSince: now}
			if strangers := t.lookup(id &^ 1); strangers != nil && strangers.needs.Load() > 0 { // its clients were those a moment ago
				k.needs.Store(strangers.needs.Load())
				k.fastest[1] = best{time.Duration(k.needs.Load()), settled}
			}
			place.CompareAndSwap(nil, k)
			return t.find(id, now, name)
		}
	}
	return &t.other[id%2]
}

func (t *kinds) lookup(id uint64) *kind {
	for i := range kindWays {
		if k := t.sets[id%kindSets][i].Load(); k != nil && k.id == id {
			return k
		}
	}
	return nil
}

func (t *kinds) all() iter.Seq[*kind] {
	return func(yield func(*kind) bool) {
		for i := range kindSets * kindWays {
			if k := t.sets[i/kindWays][i%kindWays].Load(); k != nil && !yield(k) {
				return
			}
		}
		_ = yield(&t.other[0]) && yield(&t.other[1])
	}
}

// makeRoom frees a place in each full set, by dropping the idle kind that is least used.
func (t *kinds) makeRoom(now time.Duration) {
	for s := range t.sets {
		var victim *atomic.Pointer[kind]
		least := 0.0
		for i := range t.sets[s] {
			k := t.sets[s][i].Load()
			if k == nil {
				victim = nil
				break
			}
			use := k.calm.arrivals + k.arrivals.at(now)
			if k.lane == nil && k.inFlight() == 0 && (victim == nil || use < least) {
				victim, least = &t.sets[s][i], use
			}
		}
		if victim != nil {
			victim.Store(nil)
		}
	}
}

// KindStats describes one kind of request.
type KindStats struct {
	Name              string
	Cost              time.Duration // zero until one has finished
	Admitted, Refused uint64
}

// Kinds describes the kinds that have been asked for, by strangers and regulars together, in no order.
func (c *Core) Kinds(now time.Duration) []KindStats {
	var all []KindStats
	var latencies []moments
	places := map[uint64]int{}
	c.sweepSeats()
	for k := range c.kinds.all() {
		c.fold(k, now)
		if k.started.Load()+k.refused == 0 {
			continue
		}
		i, found := places[k.id/2]
		if !found {
			i, places[k.id/2] = len(all), len(all)
			all, latencies = append(all, KindStats{Name: cmp.Or(k.name, "other")}), append(latencies, moments{})
		}
		latencies[i].merge(k.latency)
		all[i].Cost = seconds(latencies[i].mean())
		all[i].Admitted += k.started.Load()
		all[i].Refused += k.refused
	}
	return all
}
