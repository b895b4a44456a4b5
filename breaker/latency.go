package breaker

import (
	"math/bits"
	"time"
)

const (
	// A call is slow at slowFactor times the usual, and never under minSlow. Until
	// one has succeeded nothing is usual, and it takes unknownSlow.
	slowFactor  = 5
	minSlow     = time.Second
	unknownSlow = 10 * time.Second

	// peakLife is how long a slow kind of call is remembered as normal.
	peakLife = 5 * time.Minute
)

// pace learns how long a circuit's calls take when all is well.
type pace struct {
	known bool
	usual time.Duration

	// A slow success followed by a quick one was a slow kind of call, such as a
	// report on a host that mostly serves lookups. It was not a slow dependency.
	suspect   time.Duration
	peak      time.Duration
	peakUntil time.Duration
}

func (p *pace) slowCall(now time.Duration) time.Duration {
	switch {
	case !p.known:
		return unknownSlow
	case now < p.peakUntil:
		return max(minSlow, slowFactor*p.usual, 2*p.peak)
	}
	return max(minSlow, slowFactor*p.usual)
}

func (p *pace) succeeded(took, now time.Duration) {
	switch {
	case !p.known:
		p.known, p.usual = true, took
	case took > max(minSlow, slowFactor*p.usual):
		p.suspect = max(p.suspect, took)
	default:
		p.usual += (took - p.usual) / 16
		if p.suspect > 0 {
			p.peak, p.peakUntil, p.suspect = p.suspect, now+peakLife, 0
		}
	}
}

// probed learns from a successful probe, slowly, so that a dependency that has
// become slower for good is let back in after a few rounds.
func (p *pace) probed(took time.Duration) {
	if !p.known {
		p.known, p.usual = true, took
	} else if took > p.usual {
		p.usual += (took - p.usual) / 64
	}
}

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
