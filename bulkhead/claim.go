package bulkhead

import (
	"time"

	"github.com/scupper-go/scupper"
)

// claim is one piece of work's attempt on a place.
type claim struct {
	key, client, host string
	keyIsClient       bool // the client then counts only inside the key's compartment
	stripe            uint32
	reserve           int // the places that are kept from work of its priority
	account

	held      bool
	crowded   bool // its place is one that may have to be taken back
	cancelled bool // its caller left before it got a place, which is no refusal
	lease     *lease
	watch     *watch    // set if it can be recalled
	giveUp    time.Time // set once it has had to wait

	reason scupper.Reason // zero unless refused
	rule   string
}

// The parts of a bulkhead that can refuse.
const (
	ruleTotal    = "total"
	ruleKey      = "key"
	ruleShare    = "share"
	ruleFleet    = "fleet"
	rulePriority = "priority"
)

// The ways in which places are shared out. Each has a ledger.
const (
	byKey = iota
	byHost
	byClient
	byClientInCompartment
	ways
)

// account is where a claim's place is counted.
type account struct {
	compartment *compartment // nil if the bulkhead has none
	parties     [ways]*party // nil for a way that does not apply
	offLimits   int          // the claim's reserve
}

// each yields the account's parties, and the way of each.
func (a *account) each(yield func(int, *party) bool) {
	for way, p := range &a.parties {
		if p != nil && !yield(way, p) {
			return
		}
	}
}

// queued adds n to the number who wait.
func (a *account) queued(n int) {
	if a.compartment != nil {
		a.compartment.waiting += n
	}
	for _, p := range a.each {
		p.waiting += n
	}
}

// before reports whether a's turn comes before b's: its parties hold less, or as much and were served
// longer ago. A way in which both have one party, or either has none, decides nothing.
func (a *account) before(b *account) bool {
	held, served := 0, int64(0)
	for way, p := range a.each {
		if other := b.parties[way]; other != nil {
			held += p.held - other.held
			served += int64(p.served - other.served)
		}
	}
	return held < 0 || held == 0 && served < 0
}

// backlog returns the sum of what the account's parties have waiting.
func (a *account) backlog() (n int) {
	for _, p := range a.each {
		n += p.waiting
	}
	return n
}

// queuesLess reports whether b has clearly more waiting than a in some way, and fewer in none.
func (a *account) queuesLess(b *account) bool {
	less := false
	for way, p := range a.each {
		if other := b.parties[way]; other != nil {
			if p.waiting > other.waiting && p.waiting > 1 {
				return false
			}
			less = less || other.waiting > p.waiting+1
		}
	}
	return less
}
