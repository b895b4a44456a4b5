package breaker

import (
	"iter"
	"time"
)

// keptSlots is the most room that is kept while no call is in flight.
const keptSlots = 64

// attempt is what a circuit needs to know of a call to count it.
type attempt struct {
	serial uint64        // above that of every call that began before the circuit was last locked
	began  time.Duration // the last read of its upload, if it has one
	caller caller
}

// flight is a copy of a call that is under way, so that the call need not be on the heap.
type flight struct {
	attempt
	admitted  time.Duration
	uploading bool // it is waiting for its own client, so it cannot become overdue
	lingering bool // only its upload has kept it from being overdue
	answered  bool // it is a probe, and only its response's body is still to come
}

// flights holds a circuit's unanswered calls until they are overdue, or a gate's probes
// until they are judged.
type flights struct {
	slots     []flight // a free one is zero
	free      []int
	lingering int
}

func (f *flights) count() int { return len(f.slots) - len(f.free) }

// add returns the slot that it gives a call.
func (f *flights) add(a *attempt) int {
	slot := len(f.slots)
	if last := len(f.free) - 1; last >= 0 {
		slot, f.free = f.free[last], f.free[:last]
	} else {
		f.grow()
	}
	fl := &f.slots[slot]
	fl.serial, fl.began, fl.admitted, fl.caller = a.serial, a.began, a.began, a.caller
	return slot
}

// grow adds a slot. The first allocations fill whole cache lines, so that two lanes never share one.
func (f *flights) grow() {
	if f.slots == nil {
		f.slots, f.free = make([]flight, 0, 2), make([]int, 0, 16)
	}
	f.slots = append(f.slots, flight{})
}

// find returns a call's flight, or nil if it has been removed.
func (f *flights) find(call *call) *flight {
	if call.slot < len(f.slots) && f.slots[call.slot].serial == call.serial {
		return &f.slots[call.slot]
	}
	return nil
}

func (f *flights) remove(slot int) {
	if f.slots[slot].lingering {
		f.lingering--
	}
	f.slots[slot] = flight{}
	f.free = append(f.free, slot)
	if len(f.slots) > keptSlots && f.count() == 0 {
		*f = flights{}
	}
}

// all yields each flight with its slot. Flights may be removed meanwhile.
func (f *flights) all() iter.Seq2[int, *flight] {
	return func(yield func(int, *flight) bool) {
		for slot := 0; slot < len(f.slots); slot++ { //nolint:intrange // the slots may be dropped meanwhile
			if f.slots[slot].serial != 0 && !yield(slot, &f.slots[slot]) {
				return
			}
		}
	}
}

// expire removes and returns the calls that have taken longer than limit. It also returns
// when to look again, which is never so soon that looking would take much of the time.
func (f *flights) expire(limit, now time.Duration) (overdue []attempt, next time.Duration) {
	next = now + min(limit, minSlow)/4
	for slot, fl := range f.all() {
		switch {
		case !fl.uploading && now-fl.began > limit:
			overdue = append(overdue, fl.attempt)
			f.remove(slot)
		case !fl.lingering && now-fl.admitted > limit:
			fl.lingering = true
			f.lingering++
		case !fl.uploading:
			next = min(next, fl.began+limit+1)
		}
	}
	return overdue, max(next, now+time.Duration(len(f.slots))*time.Microsecond)
}
