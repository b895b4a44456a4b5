package breaker

import (
	"math/bits"
	"time"
)

// watched is how many unanswered calls are followed. If a dependency hangs, any
// few will show it.
const watched = 8

// watch finds calls that are hanging. A window cannot, since it sees only those
// that end.
type watch struct {
	taken       uint8 // a bit for each slot
	began       [watched]time.Duration
	owners      [watched]uint32
	serial      uint32
	lastSuccess time.Duration
	nextExcuse  time.Duration
	refusals    bool // a guard further in has refused a call since lastSuccess
}

// ticket is a watched call's slot and serial. The zero ticket has no slot.
type ticket struct {
	serial uint32
	slot   uint8
}

func (w *watch) start(now time.Duration) ticket {
	slot := bits.TrailingZeros8(^w.taken)
	if slot == watched {
		return ticket{}
	}
	w.serial = max(w.serial+1, 1)
	w.taken |= 1 << slot
	w.began[slot], w.owners[slot] = now, w.serial
	return ticket{w.serial, uint8(slot)}
}

func (w *watch) stop(t ticket) {
	if t.serial != 0 && w.owners[t.slot%watched] == t.serial {
		w.taken &^= 1 << t.slot
	}
}

// hung reports whether enough calls are overdue with no success since.
func (w *watch) hung(enough int, slowCall, now time.Duration) bool {
	quiet := now-w.lastSuccess >= slowCall/2
	if w.taken == 0 || !quiet && now < w.nextExcuse {
		return false
	}
	w.nextExcuse = now + slowCall/4
	overdue := 0
	for slot, began := range w.began {
		switch due := began + slowCall; {
		case w.taken&(1<<slot) == 0 || now <= due:
		case w.lastSuccess > due: // it is slow on its own; watch another
			w.taken &^= 1 << slot
		default:
			overdue++
		}
	}
	if w.refusals { // a bulkhead may let in no more
		enough = min(enough, 2)
	}
	return quiet && enough > 0 && overdue >= enough
}
