package overload

import (
	"sync/atomic"
	"time"
)

const (
	// The table holds 131,072 clients in 1 MiB.
	regularSets, regularWays = 1 << 15, 4

	// RegularLife is how long a regular is remembered after its last visit.
	RegularLife = 24 * time.Hour

	// A visit is noted afresh once the last note is this old.
	renewal = 10 * time.Minute

	// A client becomes a regular if no overload begins within probation of its first visit.
	probation = time.Second

	// visitTick is the unit of a visit's time, of which 29 bits last for two years.
	visitTick = time.Second / 8
)

// regulars remembers the clients that came while the service was calm. It needs no lock.
type regulars [regularSets][regularWays]atomic.Uint64

// visit is a client's tag, flags, and the time at which it was noted.
type visit uint64

const (
	trusted  visit = 1 << 31 // its probation is over
	returned visit = 1 << 30 // it has come back since
	shared   visit = 1 << 29 // other replicas have been told
	timeBits       = shared - 1
)

func newVisit(id uint64, now time.Duration, flags visit) visit {
	return visit(tagOf(id))<<32 | flags | visit(now/visitTick)&timeBits
}

func (v visit) age(now time.Duration) time.Duration {
	ticks := (visit(now/visitTick) - v) & timeBits
	if ticks > timeBits-8 { // another core's clock was ahead
		return 0
	}
	return time.Duration(ticks) * visitTick
}

// find returns a client's place, or else the one that it should take. Those who came only once
// go first, so that a run of one-off keys does not push out the others.
func (r *regulars) find(id uint64, now time.Duration) (place *atomic.Uint64, v visit, found bool) {
	set, oldest := &r[id%regularSets], time.Duration(-1)
	for i := range set {
		if v = visit(set[i].Load()); uint32(v>>32) == tagOf(id) {
			return &set[i], v, v.age(now) < RegularLife
		}
	}
	for i := range set {
		v = visit(set[i].Load())
		age := v.age(now)
		if v == 0 {
			return &set[i], 0, false
		}
		if v&returned == 0 {
			age += RegularLife
		}
		if age > oldest {
			place, oldest = &set[i], age
		}
	}
	return place, 0, false
}

// see notes a visit, and reports whether the client is a regular. trouble is when the present
// trouble began, or zero in calm times.
func (r *regulars) see(id uint64, now, trouble time.Duration) bool {
	place, v, found := r.find(id, now)
	switch {
	case !found:
		return false
	case v&trusted == 0 && !v.passed(now, trouble):
		return false
	case v.age(now) > renewal:
		place.Store(uint64(newVisit(id, now, trusted|returned)))
	case v&returned == 0:
		place.Store(uint64(v | trusted | returned))
	}
	return true
}

// enrol starts the probation of a stranger who has been served.
func (r *regulars) enrol(id uint64, now time.Duration) {
	if place, _, found := r.find(id, now); !found {
		place.Store(uint64(newVisit(id, now, 0)))
	}
}

// passed reports whether the visit's probation was over before any trouble.
func (v visit) passed(now, trouble time.Duration) bool {
	if trouble == 0 {
		trouble = now
	}
	return v.age(now) >= probation+now-trouble
}

// purge forgets those who first came just before an overload, as they may have caused it.
func (r *regulars) purge(now, trouble time.Duration) {
	for i := range regularSets * regularWays {
		place := &r[i/regularWays][i%regularWays]
		if v := visit(place.Load()); v != 0 && v&trusted == 0 && !v.passed(now, trouble) {
			place.Store(0)
		}
	}
}

// Unshared returns up to limit regulars that other replicas have not been told of, and counts
// them as told. It needs no lock.
func (c *Core) Unshared(now time.Duration, limit int) (ids []uint64) {
	trouble := time.Duration(c.trouble.Load())
	for i := 0; i < regularSets*regularWays && len(ids) < limit; i++ {
		place := &c.regulars[i/regularWays][i%regularWays]
		v := visit(place.Load())
		if v == 0 || v&shared != 0 || v&trusted == 0 && !v.passed(now, trouble) {
			continue
		}
		if place.CompareAndSwap(uint64(v), uint64(v|trusted|shared)) {
			ids = append(ids, uint64(v>>32<<32)|uint64(i/regularWays))
		}
	}
	return ids
}

// Welcome makes regulars of those that another replica's Unshared returned. It needs no lock.
func (c *Core) Welcome(now time.Duration, ids []uint64) {
	for _, id := range ids {
		place, v, found := c.regulars.find(id, now)
		if found && v&trusted != 0 && v&shared == 0 {
			continue
		}
		place.Store(uint64(newVisit(id, now, trusted|shared|v&returned)))
	}
}
