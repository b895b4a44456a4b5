package breaker

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/scupper-go/scupper/internal/backoff"
	"github.com/sony/gobreaker/v2"
)

// halfOpenRetry is the Retry-After while probes are out, or when forced open.
const halfOpenRetry = time.Second

var errTripped = errors.New("tripped")

// gate refuses calls after a trip, for everyone or for one client. gobreaker holds
// its state: it times the opening, turns half-open, and closes after enough probes.
// The zero gate is closed.
type gate struct {
	machine *gobreaker.TwoStepCircuitBreaker[struct{}] // nil once closed, so that healthy calls skip its lock
	since   uint64                                     // the serial of the last call before it closed

	why      string        // the cause of the last opening
	openFor  time.Duration // its length
	until    time.Duration // its end or, once closed, the time of closing
	openings int           // without a lasting recovery between them

	probes flights
	probed tally // the probes that count towards reopening
}

func (g *gate) state() State {
	if g.machine == nil {
		return StateClosed
	}
	switch g.machine.State() {
	case gobreaker.StateOpen:
		return StateOpen
	case gobreaker.StateHalfOpen:
		return StateHalfOpen
	default:
		return StateClosed
	}
}

// open trips the gate. A machine's timeout is fixed and the open time grows, so each
// opening has a machine of its own.
func (g *gate) open(p *policy, why string, now time.Duration) {
	if g.machine == nil && now-g.until > p.MaxOpenFor {
		g.openings = 0
	}
	openFor := backoff.Doubled(p.OpenFor, p.MaxOpenFor, g.openings)
	if p.MaxOpenFor > p.OpenFor { // so that replicas do not probe in step
		openFor -= rand.N(openFor / 5)
	}
	*g = gate{why: why, openFor: openFor, until: now + openFor, openings: g.openings + 1}
	g.machine = gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
		MaxRequests: uint32(p.Probes),
		Timeout:     openFor - 1, // it stays open through the last nanosecond
		ReadyToTrip: func(gobreaker.Counts) bool { return true },
	})
	g.report(errTripped)
}

// report tells the machine of a call. A nil error counts towards closing.
func (g *gate) report(err error) {
	if done, refused := g.machine.Allow(); refused == nil {
		done(err)
	}
}

// needs returns how many more probes must pass for a half-open gate to close.
func (g *gate) needs(p *policy) int { return p.Probes - int(g.machine.Counts().TotalSuccesses) }

// passed reports whether the gate, which may be nil, has been closed ever since a call began.
func (g *gate) passed(serial uint64) bool { return g == nil || g.machine == nil && serial > g.since }
