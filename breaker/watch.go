package breaker

import (
	"math/bits"
	"time"
)

// watched is how many unanswered calls are followed. If a dependency hangs, any
// few will show it.
const watched = 8

// watch follows unanswered calls, so that they count from the moment they are overdue.
type watch struct {
	taken uint8 // a bit for each slot
	slots [watched]attempt
}

// attempt is what a circuit needs to know of a call to count it.
type attempt struct {
	serial uint64 // its place among the circuit's calls, from 1
	began  time.Duration
	caller caller
}

// start returns the bit of the slot that it gives the call, or zero if all are taken.
func (w *watch) start(a *attempt) uint8 {
	slot := bits.TrailingZeros8(^w.taken)
	if slot >= watched {
		return 0
	}
	w.taken |= 1 << slot
	w.slots[slot] = *a
	return 1 << slot
}

// stop frees a call's slot. It reports false if the call has lost it by being overdue.
func (w *watch) stop(bit uint8, serial uint64) bool {
	if bit == 0 {
		return true
	}
	slot := &w.slots[bits.TrailingZeros8(bit)%watched]
	if w.taken&bit == 0 || slot.serial != serial {
		return false
	}
	w.taken &^= bit
	slot.caller.text = ""
	return true
}

// oldest returns the call that has waited longest and its bit, which is zero if there is none.
func (w *watch) oldest() (oldest attempt, bit uint8) {
	for slot := range w.slots {
		if w.taken&(1<<slot) != 0 && (bit == 0 || w.slots[slot].serial < oldest.serial) {
			oldest, bit = w.slots[slot], 1<<slot
		}
	}
	return oldest, bit
}
