package guard

import (
	"context"
	"time"
)

// Provisional is a context that will end at a time which its Deadline does not report, because that
// may yet be lifted. Its Value returns itself for the key [ProvisionalKey].
type Provisional interface {
	// Expires returns that time, or false if it has been lifted.
	Expires() (time.Time, bool)
}

// ProvisionalKey finds the nearest [Provisional] in a context.
type ProvisionalKey struct{}

// Deadline returns when ctx will run out of time, as things stand.
func Deadline(ctx context.Context) (time.Time, bool) {
	deadline, limited := ctx.Deadline()
	if provisional, ok := ctx.Value(ProvisionalKey{}).(Provisional); ok {
		if expires, ok := provisional.Expires(); ok && (!limited || expires.Before(deadline)) {
			return expires, true
		}
	}
	return deadline, limited
}
