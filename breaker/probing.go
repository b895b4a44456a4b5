package breaker

import (
	"errors"
	"slices"
	"time"

	"github.com/sony/gobreaker/v2"
)

var (
	errFailed  = errors.New("failed")
	errIgnored = errors.New("ignored")
)

// probing takes a circuit from open, through half-open, to a verdict. gobreaker
// hands out the probes and makes the transitions. It would reopen on the first
// failure, so it hears of the probes only once their rates are known.
type probing struct {
	machine  *gobreaker.TwoStepCircuitBreaker[struct{}]
	running  []*probe
	answered []*probe
	tally    tally
}

type probe struct {
	report    func(error)
	began     time.Duration
	uploading bool // it has been waiting for its own client since began
}

// uploadPatience is how long a probe's client may keep its place from others.
const uploadPatience = time.Second

// newProbing returns an open machine. The circuit keeps the open time, which grows
// and has to be known for Retry-After, so the machine's own is next to nothing.
func newProbing(probes int) *probing {
	machine := gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
		MaxRequests: uint32(probes),
		Timeout:     time.Nanosecond,
		ReadyToTrip: func(gobreaker.Counts) bool { return true },
		IsExcluded:  func(err error) bool { return errors.Is(err, errIgnored) },
	})
	report, _ := machine.Allow() // a new machine is closed, and allows
	report(errFailed)
	return &probing{machine: machine}
}

// start returns a probe, or nil if all are out.
func (p *probing) start(now time.Duration) *probe {
	if i := slices.IndexFunc(p.running, func(pr *probe) bool { return pr.uploading && now-pr.began > uploadPatience }); i >= 0 {
		p.ignore(p.running[i])
	}
	report, err := p.machine.Allow()
	if err != nil {
		return nil
	}
	p.running = append(p.running, &probe{report: report, began: now})
	return p.running[len(p.running)-1]
}

func (p *probing) overdue(timeout, now time.Duration) bool {
	return slices.ContainsFunc(p.running, func(pr *probe) bool { return !pr.uploading && now-pr.began > timeout })
}

func (p *probing) counts(pr *probe) bool { return slices.Contains(p.running, pr) }

// ignore gives back a probe that ended with no verdict.
func (p *probing) ignore(pr *probe) {
	p.stop(pr)
	pr.report(errIgnored)
}

func (p *probing) stop(pr *probe) {
	p.running = slices.DeleteFunc(p.running, func(other *probe) bool { return other == pr })
}

// finish records a probe, and returns the state that the circuit should be in.
func (p *probing) finish(policy *policy, pr *probe, r result) State {
	p.stop(pr)
	p.answered = append(p.answered, pr)
	p.tally.add(r, 1)
	switch {
	case policy.ratesReached(p.tally, policy.Probes), policy.FailureRate == 0 && p.tally.failed > 0:
		pr.report(errFailed)
		return StateOpen
	case p.tally.calls == policy.Probes:
		for _, answered := range p.answered {
			answered.report(nil)
		}
	}
	if p.machine.State() == gobreaker.StateClosed {
		return StateClosed
	}
	return StateHalfOpen
}
