package record

import "time"

// Decision mirrors scupper.Decision.
type Decision struct {
	Guard, Rule  string
	Kind, Reason uint8
	Waited       time.Duration
}

// maxDecisions is more than any chain of guards makes, unless a handler serves one request in a loop.
const maxDecisions = 32

// Note adds a decision to the request's facts. The first two allocate nothing.
func (rec *Record) Note(d Decision) {
	if rec == nil || rec.facts == nil || len(rec.facts.Decisions) == maxDecisions {
		return
	}
	f := rec.facts
	if f.Decisions == nil {
		f.Decisions = f.firstDecisions[:0]
	}
	f.Decisions = append(f.Decisions, d)
}
