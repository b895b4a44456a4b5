package bulkhead

import (
	"slices"
	"time"

	"github.com/scupper-go/scupper/internal/stripe"
)

const (
	// So many claims in each period are counted by client, whatever the load. That is every claim
	// in most services, and costs a busy one a thousandth of a core.
	countedPerPeriod = 64
	countingPeriod   = 10 * time.Millisecond

	// passesPerGrant is how many claims may then go uncounted for each one that is counted.
	passesPerGrant = 255
)

// gate counts the work in progress. While claims come fast and few places are taken, it lends places to
// lanes, which let most claims in on passes: with no lock, and without asking who they are for. Only
// lane may be called without the bulkhead's lock.
//
// Places are lent only while they and the rest of the work are within roomy. So a claim that
// holds the lock cannot be pushed over the cap by one that has a pass.
type gate struct {
	lanes [stripe.Count]lane
	inUse []*lane // those that may have places or work

	roomy int
	held  int // by claims with no pass

	granted   uint64
	counted   int // in this period
	periodEnd time.Time
}

// roomy returns how many places of a capacity can be taken with no thought of taking them back.
func roomy(capacity int) int { return capacity / 4 }

func (g *gate) lane(at uint32) *lane { return &g.lanes[at%stripe.Count] }

// hold counts a claim that starts with no pass.
func (g *gate) hold() {
	g.held++
	if g.unlent() < 0 {
		g.withdraw()
	}
}

func (g *gate) inFlight() int {
	n := g.held
	for _, l := range g.inUse {
		n += l.load().working()
	}
	return n
}

// unlent returns how many more places could be lent.
func (g *gate) unlent() int {
	n := g.roomy - g.held
	for _, l := range g.inUse {
		n -= l.load().taken()
	}
	return n
}

// count notes a claim that came without a pass. If there have been enough such, its lane gets passes,
// and more places if it has none free.
func (g *gate) count(l *lane, now time.Time) {
	if now.After(g.periodEnd) {
		g.counted, g.periodEnd = 0, now.Add(countingPeriod)
	}
	g.counted++
	if g.counted < countedPerPeriod {
		return
	}
	if state := l.load(); state.working() >= state.places() && !g.lend(l) {
		return
	}
	if l.load().passes() == 0 {
		g.granted += passesPerGrant
		l.state.Add(passesPerGrant * onePass)
	}
}

// lend gives a lane a part of the places that are left, and reports whether there were any.
func (g *gate) lend(l *lane) bool {
	if g.unlent() <= 0 {
		g.withdraw() // other lanes may have places that they no longer use
	}
	state := l.load() // its work may change meanwhile, but not beyond what it has taken
	spare := g.roomy - g.held - state.taken()
	for _, other := range g.inUse {
		if other != l {
			spare -= other.load().taken()
		}
	}
	if spare <= 0 {
		return false
	}
	const part = 8 // leaves some for other lanes, and for claims with no pass
	places := min(state.taken()+1+spare/part, maxLanePlaces)
	l.state.Add(int64(places-state.places()) * onePlace)
	if !slices.Contains(g.inUse, l) {
		g.inUse = append(g.inUse, l)
	}
	return true
}

// withdraw takes back the lanes' places and unused passes. Their work in progress goes on.
func (g *gate) withdraw() {
	g.inUse = slices.DeleteFunc(g.inUse, func(l *lane) bool {
		state := laneState(l.state.And(onePlace - 1))
		g.granted -= uint64(state.passes())
		return state.working() == 0
	})
}

// passed returns how many claims have entered with a pass.
func (g *gate) passed() uint64 {
	n := g.granted
	for _, l := range g.inUse {
		n -= uint64(l.load().passes())
	}
	return n
}

// resize withdraws what was lent, so that none of it is used under the old cap.
func (g *gate) resize(capacity int) {
	g.roomy = roomy(capacity)
	g.withdraw()
}
