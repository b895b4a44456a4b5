package degrade

import (
	"errors"
	"time"
)

// Signal is a reason to raise the level. Make one with [Latency], [ErrorRate] or
// [When]. The first two leave out the client that fares worst, if there are others.
type Signal struct {
	lasting time.Duration

	// Either a function, or the share of requests that must be slow or must fail.
	bad       func() bool
	share     float64
	objective time.Duration
	timed     bool
}

// Latency is bad when a quantile, such as 0.99, of the time taken by the requests
// that reach the handler has been over the objective for so long.
func Latency(quantile float64, objective, lasting time.Duration) Signal {
	return Signal{lasting: lasting, share: 1 - quantile, objective: objective, timed: true}
}

// ErrorRate is bad when more than a share, such as 0.2, of the requests that reach
// the handler have had a 5xx for so long, whether or not a stale response hid it.
// Requests whose clients left do not count.
func ErrorRate(share float64, lasting time.Duration) Signal {
	return Signal{lasting: lasting, share: share}
}

// When is bad when the function has returned true for so long. It is called about
// once a second on a request's goroutine, so it must be quick. A shed.Signal is
// such a function.
func When(bad func() bool, lasting time.Duration) Signal { return Signal{lasting: lasting, bad: bad} }

func (s Signal) check() error {
	switch {
	case s.lasting < 0:
		return errors.New("has a negative duration")
	case s.bad == nil && !(s.share > 0 && s.share < 1):
		return errors.New("needs a function, or a quantile or share between 0 and 1, as in 0.99")
	case s.timed && s.objective <= 0:
		return errors.New("needs an objective above zero")
	}
	return nil
}
