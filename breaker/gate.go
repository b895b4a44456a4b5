package breaker

import (
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/scupper-go/scupper/internal/backoff"
	"github.com/sony/gobreaker/v2"
)

var (
	errTripped = errors.New("tripped")
	errIgnored = errors.New("ignored")
)

// gate refuses calls after a trip, for everyone or for one client. gobreaker holds
// its state: it times the opening, hands out the probes and closes after enough.
// The zero gate is closed.
type gate struct {
	machine *gobreaker.TwoStepCircuitBreaker[struct{}] // nil once closed, so that healthy calls skip its lock
	since   uint64                                     // the serial of the last call before it closed

	why      string        // the cause of the last opening
	openFor  time.Duration // its length
	until    time.Duration // its end or, once closed, the time of closing
	openings int           // without a lasting recovery between them

	running []*probe
	probed  tally
	excused clientID // the first client to fail a probe of the shared gate
}

type probe struct {
	gate   *gate
	report func(error)
	who    clientID
	began  time.Duration

	uploading bool // it has been waiting for its own client since began
	answered  bool // only the response's body is still to come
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
		ReadyToTrip: func(counts gobreaker.Counts) bool { return counts.TotalFailures > 0 },
		IsExcluded:  func(err error) bool { return errors.Is(err, errIgnored) },
	})
	report, _ := g.machine.Allow() // a new machine is closed, and allows
	report(errTripped)
}

const (
	// halfOpenRetry is the Retry-After while probes are out, or when forced open.
	halfOpenRetry = time.Second

	// uploadPatience is how long a probe's client may keep its place from others.
	uploadPatience = time.Second
)

// admit returns a probe, or else how long until there may be one.
func (g *gate) admit(who clientID, now time.Duration) (*probe, time.Duration) {
	if i := slices.IndexFunc(g.running, func(pr *probe) bool { return pr.uploading && now-pr.began > uploadPatience }); i >= 0 {
		g.end(g.running[i], errIgnored)
	}
	report, err := g.machine.Allow()
	switch {
	case errors.Is(err, gobreaker.ErrOpenState):
		return nil, max(g.until-now, 1)
	case err != nil:
		return nil, halfOpenRetry
	}
	pr := &probe{gate: g, report: report, who: who, began: now}
	g.running = append(g.running, pr)
	return pr, 0
}

func (g *gate) isProbing(who clientID) bool {
	return slices.ContainsFunc(g.running, func(pr *probe) bool { return pr.who == who })
}

// end tells the machine of a probe: nil counts towards closing, and errIgnored gives its place back.
func (g *gate) end(pr *probe, err error) {
	g.running = slices.DeleteFunc(g.running, func(other *probe) bool { return other == pr })
	pr.report(err)
}

func (pr *probe) counts() bool { return slices.Contains(pr.gate.running, pr) }

// passed reports whether the gate, which may be nil, has been closed ever since a call began.
func (g *gate) passed(serial uint64) bool { return g == nil || g.machine == nil && serial > g.since }
