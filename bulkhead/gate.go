package bulkhead

import (
	"sync/atomic"
	"time"
)

const (
	// So many claims in each period are counted by client, whatever the load. That is every claim
	// in most services, and costs a busy one a thousandth of a core.
	countedPerPeriod = 64
	countingPeriod   = 10 * time.Millisecond

	// passesPerGrant is how many claims may then go uncounted for each one that is counted.
	passesPerGrant = 255

	// onePass is a pass in a gate's state, whose lower half is the work in progress.
	onePass = 1 << 32
)

// gate counts the work in progress. While claims come fast and few places are taken, it lets most of
// them in on passes, with no lock and without asking who they are for. Only enter, add and inFlight
// may be called without the bulkhead's lock.
type gate struct {
	state atomic.Int64
	roomy atomic.Int64 // passes are good while less than this is in progress

	granted   uint64
	counted   int // in this period
	periodEnd time.Time
}

// roomy returns how many places of a capacity can be taken with no thought of taking them back.
func roomy(capacity int) int { return capacity / 4 }

// enter takes a place with a pass, if it can. A claim that holds the lock cannot be pushed over the
// cap by this, because passes fill only a quarter of it.
func (g *gate) enter() bool {
	for {
		state := g.state.Load()
		if state < onePass || state%onePass >= g.roomy.Load() {
			return false
		}
		if g.state.CompareAndSwap(state, state-onePass+1) {
			return true
		}
	}
}

func (g *gate) add(n int) { g.state.Add(int64(n)) }

func (g *gate) inFlight() int { return int(g.state.Load() % onePass) }

// count notes a claim that came without a pass, and grants passes if there have been enough such.
func (g *gate) count(now time.Time) {
	if now.After(g.periodEnd) {
		g.counted, g.periodEnd = 0, now.Add(countingPeriod)
	}
	g.counted++
	if g.counted >= countedPerPeriod && g.state.Load() < onePass {
		g.granted += passesPerGrant
		g.state.Add(passesPerGrant * onePass)
	}
}

// passed returns how many claims have entered with a pass.
func (g *gate) passed() uint64 { return g.granted - uint64(g.state.Load()/onePass) }

// resize withdraws the unused passes, so that none is used under the old cap.
func (g *gate) resize(capacity int) {
	g.roomy.Store(int64(roomy(capacity)))
	g.granted -= uint64(g.state.And(onePass-1) / onePass)
}
