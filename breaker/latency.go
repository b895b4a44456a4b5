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

	// commonShare is how many calls must be slow for that to be normal.
	commonShare = 0.04
)

// pace learns how long a circuit's calls take when all is well.
type pace struct {
	known bool
	usual time.Duration

	// Slow successes among quick ones are a slow kind of call, such as a report on a
	// host that mostly serves lookups. If they are common, they are not hanging.
	suspect   time.Duration // the slowest since the last quick one
	peak      time.Duration
	slowShare float64
}

func (p *pace) slowCall() time.Duration {
	if !p.known {
		return unknownSlow
	}
	return max(minSlow, slowFactor*p.usual)
}

// overdue is how long a call takes before it may be hanging.
func (p *pace) overdue() time.Duration {
	if p.slowShare > commonShare {
		return max(p.slowCall(), 2*p.peak)
	}
	return p.slowCall()
}

func (p *pace) succeeded(took time.Duration) {
	switch {
	case !p.known:
		p.known, p.usual = true, took
	case took > p.slowCall():
		p.suspect = max(p.suspect, took)
	default:
		p.usual += (took - p.usual) / 16
		if p.slowShare -= p.slowShare / 64; p.suspect > 0 {
			p.peak, p.slowShare, p.suspect = max(p.peak*3/4, p.suspect), p.slowShare+1.0/64, 0
		} else if p.slowShare < commonShare/100 {
			p.peak, p.slowShare = 0, 0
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
