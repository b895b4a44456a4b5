package degrade

import (
	"errors"
	"sync/atomic"
	"time"
)

// Signal is a reason to raise the level. Make one with [Latency], [ErrorRate] or
// [When].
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

const (
	// A share is taken over this many readings, which are a second or more apart.
	readingsKept = 10

	// minBad keeps one stray request on a quiet service from being a signal.
	minBad = 3
)

// gauge is a Signal at work.
type gauge struct {
	Signal
	all, hits atomic.Int64 // since the last reading

	readings [readingsKept]struct{ all, hits int64 }
	next     int
	badSince time.Duration // zero while it is not bad
}

// sample is how one request went. Its latency is negative if that says nothing.
type sample struct {
	latency           time.Duration
	failed, cancelled bool
}

func (g *gauge) add(s sample) {
	if g.bad != nil || g.timed && s.latency < 0 {
		return
	}
	slow := g.timed && s.latency > g.objective
	if s.cancelled && !slow { // a client that left says nothing, unless it had waited too long
		return
	}
	g.all.Add(1)
	if slow || !g.timed && s.failed {
		g.hits.Add(1)
	}
}

// read reports whether the signal is bad now, and whether it has been for long
// enough, counting only from since.
func (g *gauge) read(now, since time.Duration) (bad, lasted bool) {
	if g.bad != nil {
		bad = g.bad()
	} else {
		g.readings[g.next].all, g.readings[g.next].hits = g.all.Swap(0), g.hits.Swap(0)
		g.next = (g.next + 1) % readingsKept
		var all, hits int64
		for _, reading := range g.readings {
			all, hits = all+reading.all, hits+reading.hits
		}
		bad = hits >= minBad && float64(hits) > g.share*float64(all)
	}
	if !bad {
		g.badSince = 0
	} else if g.badSince == 0 {
		g.badSince = now
	}
	return bad, bad && now-max(g.badSince, since) >= g.lasting
}
