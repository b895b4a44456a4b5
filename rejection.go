package scupper

import (
	"strings"
	"time"
)

// Rejection is a guard's refusal: the work was not started, unless the reason is
// [ReasonRecalled]. Guards return it as an error of type *Rejection; find it with
// [errors.AsType].
type Rejection struct {
	Guard  string // the guard's name
	Rule   string // the part of the guard that refused, if it has parts
	Reason Reason

	// Status is the HTTP status to answer with. Zero means the reason's.
	Status int

	// RetryAfter is how long until the same request could be admitted. Zero
	// means that waiting will not help.
	RetryAfter time.Duration
}

// Error says who refused and why. It holds no text from the request.
func (rej *Rejection) Error() string {
	var b strings.Builder
	b.WriteString("scupper: refused")
	if rej.Guard != "" {
		b.WriteString(" by " + rej.Guard)
	}
	if rej.Rule != "" {
		b.WriteString(" (" + rej.Rule + ")")
	}
	if reason := rej.Reason.String(); reason != "" {
		b.WriteString(": " + reason)
	}
	if rej.RetryAfter > 0 {
		b.WriteString(", retry after " + max(rej.RetryAfter.Round(time.Millisecond), time.Millisecond).String())
	}
	return b.String()
}
