package store

import "time"

const (
	minSlots = 16

	// linger is how long a full bucket is kept, if there is room.
	linger = 10 * time.Second

	// A table grows when it is this full, and is rebuilt to the lower figure.
	maxLoad, rebuiltLoad = 0.85, 0.6

	// An eviction compares at least minRivals buckets. It looks further, up to
	// maxRivals, while all of them owe more than the newcomer will.
	minRivals, maxRivals = 16, 1024
)

// entry is one bucket.
type entry struct {
	id       uint64        // zero in an empty slot
	fullAt   time.Duration // on the store's clock
	fraction float32       // of a nanosecond, beyond fullAt
	span     float32       // the debt at which the bucket is empty
}

func (e *entry) debt(now time.Duration) float64 {
	if e.fullAt < now {
		return 0
	}
	return float64(e.fullAt-now) + float64(e.fraction)
}

// active reports whether the bucket is in debt or was lately. A steady client's
// bucket fills between requests, and is cheaper to keep than to make again.
func (e *entry) active(now time.Duration) bool { return e.id != 0 && e.fullAt > now-linger }

func (e *entry) set(debt, span float64, now time.Duration) {
	whole := time.Duration(debt)
	e.fullAt, e.fraction, e.span = now+whole, float32(debt-float64(whole)), float32(span)
}

// table is a hash table of buckets with linear probing and a cap. Unlike a map
// it holds no pointers and no keys, shrinks, and can choose what to evict.
type table struct {
	slots     []entry
	used      int
	maxUsed   int
	evictions uint64
}

func newTable(maxUsed int) table {
	return table{slots: make([]entry, minSlots), maxUsed: maxUsed}
}

func (t *table) home(id uint64) int { return int(uint64(uint32(id)) * uint64(len(t.slots)) >> 32) }

func (t *table) after(i int) int {
	if i++; i < len(t.slots) {
		return i
	}
	return 0
}

// probe returns the slot that holds id, or else the empty one where it belongs.
func (t *table) probe(id uint64) *entry {
	for i := t.home(id); ; i = t.after(i) {
		if e := &t.slots[i]; e.id == id || e.id == 0 {
			return e
		}
	}
}

func (t *table) find(id uint64) *entry {
	if e := t.probe(id); e.id != 0 {
		return e
	}
	return nil
}

// insert adds a bucket that is about to owe the given share of its burst.
func (t *table) insert(id uint64, share float64, now time.Duration) *entry {
	switch {
	case t.used >= t.maxUsed:
		t.evict(t.home(id), share, now)
	case float64(t.used+1) > float64(len(t.slots))*maxLoad:
		t.rebuild(t.slotsFor(t.active(now)+1), now)
	}
	e := t.probe(id)
	e.id = id
	t.used++
	return e
}

// evict removes the least indebted of the buckets from slot i on.
func (t *table) evict(i int, newcomer float64, now time.Duration) {
	victim, least := -1, 0.0
	for seen := 0; seen < min(t.used, maxRivals); i = t.after(i) {
		e := &t.slots[i]
		if e.id == 0 {
			continue
		}
		if debt := e.debt(now); victim < 0 || debt < least*float64(e.span) {
			victim, least = i, debt/float64(e.span)
		}
		if seen++; least == 0 || seen >= minRivals && least <= newcomer*(1+1e-6) {
			break
		}
	}
	if least > 0 {
		t.evictions++
	}
	t.remove(victim)
}

// remove empties a slot, and moves back the entries whose probes passed it.
func (t *table) remove(hole int) {
	for i := t.after(hole); t.slots[i].id != 0; i = t.after(i) {
		if t.distance(t.home(t.slots[i].id), i) >= t.distance(hole, i) {
			t.slots[hole], hole = t.slots[i], i
		}
	}
	t.slots[hole] = entry{}
	t.used--
}

func (t *table) distance(from, to int) int {
	if to < from {
		return to + len(t.slots) - from
	}
	return to - from
}

// shrink gives memory back if most buckets have refilled.
func (t *table) shrink(now time.Duration) {
	if size := t.slotsFor(t.active(now)); size <= len(t.slots)/2 || size == minSlots {
		t.rebuild(size, now)
	}
}

func (t *table) active(now time.Duration) (count int) {
	for i := range t.slots {
		if t.slots[i].active(now) {
			count++
		}
	}
	return count
}

func (t *table) slotsFor(count int) int {
	return max(minSlots, int(min(float64(count)/rebuiltLoad, float64(t.maxUsed)/maxLoad))+2)
}

// rebuild keeps only the active buckets. The others are full, as are buckets
// that are not kept, so no decision changes.
func (t *table) rebuild(size int, now time.Duration) {
	old := t.slots
	t.slots, t.used = make([]entry, size), 0
	for i := range old {
		if old[i].active(now) {
			*t.probe(old[i].id) = old[i]
			t.used++
		}
	}
}
