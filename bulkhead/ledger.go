package bulkhead

import "time"

const (
	// partyLife is how long an idle party is expected back, and so has places kept for it.
	partyLife = 30 * time.Second

	// moment is how long a peak in use, a finish or a refusal describes the present.
	moment = time.Second
)

// ledger counts places by party, which is one client, key or host. It keeps parties by the hash of
// their names, so its size does not depend on theirs.
type ledger struct {
	parties map[uint64]*party
	maxIdle int    // the others are bounded by the places and the queue
	top     *party // the one that holds most, or did a moment ago
	inFleet int    // how many parties the last census of the fleet found

	peaks    [2]int // the most that all but top have held, in this moment and the one before
	nextTurn time.Time
}

// party is one entry in a ledger.
type party struct {
	ledger *ledger
	id     uint64

	held, waiting int
	recalled      int    // the part of held that has been told to end
	served        uint64 // the serial of its latest admission

	seen, finished, refused time.Time

	wedged     bool      // another has waited in vain, and this party has finished nothing since
	nextSearch time.Time // before this, none of its work is worth examining again
}

func (p *party) idle() bool { return p.held == 0 && p.waiting == 0 }

// party returns the entry for id. The caller must use it or call tidy.
func (l *ledger) party(id uint64, now time.Time) *party {
	if !now.Before(l.nextTurn) {
		l.turn(now)
	}
	p := l.parties[id]
	if p == nil {
		if l.parties == nil {
			l.parties = map[uint64]*party{}
		}
		p = &party{ledger: l, id: id}
		l.parties[id] = p
	}
	p.seen = now
	l.rank(p)
	return p
}

// othersElsewhere reports whether the fleet has parties that this process has not seen.
func (l *ledger) othersElsewhere() bool { return l.inFleet > len(l.parties) }

func (l *ledger) rank(p *party) {
	if l.top == nil || p.held > l.top.held {
		l.top = p
	}
}

// turn starts a new moment, and forgets the parties that have gone.
func (l *ledger) turn(now time.Time) {
	l.peaks = [2]int{0, l.peaks[0]}
	if now.Sub(l.nextTurn) > partyLife {
		l.peaks[1] = 0
	}
	l.nextTurn = now.Add(moment)
	for id, p := range l.parties {
		l.rank(p)
		if p.idle() && now.Sub(p.seen) > partyLife {
			delete(l.parties, id)
		}
	}
}

func (p *party) tidy() {
	if l := p.ledger; p.idle() && len(l.parties) > l.maxIdle && l.parties[p.id] == p {
		delete(l.parties, p.id)
	}
}

// start gives p a place, after which inUse are taken in all.
func (p *party) start(serial uint64, inUse int) {
	l := p.ledger
	p.held++
	p.served = serial
	l.rank(p)
	l.peaks[0] = max(l.peaks[0], inUse-l.top.held)
}

// finish gives back one of p's places. Work that had to be recalled does not count as finished.
func (p *party) finish(recalled bool, now time.Time) {
	p.held--
	p.seen, p.wedged = now, false
	if !recalled {
		p.finished = now
	}
}

// many is the fewest places that make their holder stand out: an eighth, and more of a small capacity.
func many(capacity int) int { return max(2, capacity/8, min(3, capacity/2+1)) }

// headroom returns how many free places p must leave for the others. That is none if it is alone or
// within an equal share. Otherwise it is what they needed at their recent peak, and a margin.
// Pending is how many of the places that p holds are the very ones being decided on.
func (p *party) headroom(capacity, inUse, pending int, now time.Time) int {
	l := p.ledger
	others := max(len(l.parties), l.inFleet) - 1
	if others <= 0 || p.held-pending < max(capacity/(others+1), many(capacity)-1) || 2*p.held < l.top.held {
		return 0
	}
	margin := max(1, capacity/20)
	// More is left if nothing suggests that p will give back what it takes, or the others' peak cannot be seen.
	if now.Sub(p.finished) > moment || l.othersElsewhere() {
		margin = max(margin, min(others, capacity/4))
	}
	slack := max(0, max(l.peaks[0], l.peaks[1])-(inUse-l.top.held))
	return min(margin+slack, capacity/2)
}

// hogs reports whether p holds many places, or holds half of a tiny capacity and asks for more.
func (p *party) hogs(capacity int, now time.Time) bool {
	return p.held >= many(capacity) || 2*p.held >= capacity && now.Sub(p.refused) <= moment
}

// blocks reports whether p holds most of the places, and none is on its way back.
func (p *party) blocks(capacity int, now time.Time) bool {
	return p.hogs(capacity, now) && 2*p.held > capacity && p.recalled == 0 && now.Sub(p.finished) > moment
}
