package breaker

import "time"

const (
	// A call is slow at slowFactor times the usual, and never under minSlow. Until
	// one has succeeded nothing is usual, and it takes unknownSlow.
	slowFactor  = 5
	minSlow     = time.Second
	unknownSlow = 10 * time.Second

	// commonShare is how many calls must be slow for that to be normal.
	commonShare = 0.04

	// paceMemory is how many quick successes leave no trace of what came before them.
	paceMemory = 512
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

	teacher    clientID      // the client that last moved the usual
	turnEndsAt time.Duration // until then, it may not move the usual again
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

// succeeded learns from a success, once the usual is known.
func (p *pace) succeeded(took time.Duration, from *caller, now time.Duration) {
	if took > p.slowCall() {
		p.suspect = max(p.suspect, took)
		return
	}
	if slowFactor*p.usual <= minSlow || p.takeTurn(from.id(), now) {
		p.usual += (took - p.usual) / 16
	}
	p.slowShare -= p.slowShare / 64
	if p.suspect > 0 {
		p.peak, p.slowShare, p.suspect = max(p.peak*3/4, p.suspect), p.slowShare+1.0/64, 0
	} else if p.slowShare < commonShare/100 {
		p.peak, p.slowShare = 0, 0
	}
}

// takeTurn reports whether a client may move the usual. Where there are several they take
// turns, or a burst of quick calls from one would make everyone else's calls slow.
func (p *pace) takeTurn(who clientID, now time.Duration) bool {
	const turn = 10 * time.Minute
	if who == p.teacher {
		return now >= p.turnEndsAt
	}
	if p.teacher != 0 {
		p.turnEndsAt = now + turn
	}
	p.teacher = who
	return true
}

// raise learns from the first success, and slowly from successful probes, so that a
// dependency that has become slower for good is let back in after a few rounds.
func (p *pace) raise(took time.Duration) {
	if !p.known {
		p.known, p.usual = true, took
	} else if took > p.usual {
		p.usual += (took - p.usual) / 64
	}
}
