package record

import "time"

// Refusal mirrors scupper.Rejection. The facts have room for one, so that refusing allocates nothing.
type Refusal struct {
	Guard, Rule string
	Reason      uint8
	Status      int
	RetryAfter  time.Duration
}

func (*Refusal) Error() string { return "scupper: refused" }

// Refuse notes that a guard has ended the request.
func (rec *Record) Refuse(refusal Refusal) {
	if rec != nil && rec.facts != nil {
		rec.facts.refusal = refusal
		rec.facts.Rejection = &rec.facts.refusal
	}
}
