package shed

import (
	"context"
	"hash/maphash"
	"math/rand/v2"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/overload"
	"github.com/scupper-go/scupper/internal/record"
)

// Work describes a piece of work without an HTTP request. Its priority and
// deadline come from the context.
type Work struct {
	Key   string // who is asking
	Route string // the kind of work
	Retry bool   // it has been tried before
}

// Permit is leave to run one piece of work.
type Permit struct{ held *admission }

// Release ends the work. Call it in a defer; further calls do nothing.
func (p Permit) Release() {
	if p.held != nil {
		p.held.finish(overload.Served)
	}
}

// Acquire waits, for a quarter of a second at most, until the work may start. If
// it may not, the error is a *[scupper.Rejection], or the cause of ctx's
// cancellation.
func (s *Shedder) Acquire(ctx context.Context, work Work) (Permit, error) {
	a := &admission{shedder: s, ctx: ctx}
	if priority := scupper.PriorityFrom(ctx); !a.arrive(work.Key, maphash.String(s.seed, work.Route), priority) {
		a.wait(priority, work.Retry)
	}
	if s.base.Observed() {
		a.report(work.Key, work.Route)
	}
	switch a.Verdict {
	case overload.Admitted:
		return Permit{a}, nil
	case overload.Undecided:
		return Permit{}, context.Cause(ctx)
	default:
		return Permit{}, new(a.rejection())
	}
}

// admission is one piece of work, from its arrival to its end. A ticket left
// undecided belongs to a caller who has gone.
type admission struct {
	overload.Ticket
	shedder *Shedder
	ctx     context.Context
	record  *scupper.Record
	outer   record.Watcher

	shadowed overload.Verdict // what it would have been, in shadow mode
	finished bool
}

// arrive reports whether the work was decided without waiting.
func (a *admission) arrive(key string, route uint64, priority scupper.Priority) bool {
	s, shadow := a.shedder, a.shedder.base.Shadow()
	deadline, limited := a.ctx.Deadline()
	var left time.Duration
	if limited {
		left = min(max(time.Until(deadline), 0), longestBudget)
	}
	if !shadow && a.ctx.Err() == context.Canceled {
		return true
	}
	if len(s.config.Signals) > 0 {
		s.readSignals()
	}
	client := maphash.String(s.seed, key)
	a.Favoured = priority > scupper.PriorityNormal

	now := s.lock()
	if limited {
		a.Deadline = now + left
	}
	s.core.Arrive(&a.Ticket, now, client, route)
	if verdict := a.Verdict; shadow && verdict != overload.Admitted {
		if a.shadowed = verdict; s.core.Force(&a.Ticket, now) && verdict == overload.Undecided {
			a.shadowed = overload.Shed
		}
	}
	decided := a.Verdict != overload.Undecided
	if decided {
		s.tally.decided(now, a.kind())
	}
	s.unlock()
	return decided
}

func (a *admission) wait(priority scupper.Priority, retry bool) {
	s := a.shedder
	now := s.lock()
	if s.core.Wait(&a.Ticket, now, importance(priority), retry); a.Verdict == overload.Undecided {
		a.Wake = make(chan struct{})
		s.unlock()
		select {
		case <-a.Wake:
		case <-a.ctx.Done():
		}
		now = s.lock()
	}
	defer s.unlock()
	switch a.Verdict {
	case overload.Undecided:
		s.core.Leave(&a.Ticket, now)
	case overload.Admitted:
		if s.core.Run(&a.Ticket, now); a.ctx.Err() != nil {
			s.core.Finish(&a.Ticket, now, overload.Unmeasured)
			a.Verdict = overload.Undecided
		}
	default:
	}
	if a.Verdict == overload.Undecided && a.ctx.Err() == context.DeadlineExceeded {
		a.Verdict = overload.TooLate
	}
	if a.Verdict != overload.Undecided {
		s.tally.decided(now, a.kind())
	}
}

// finish gives up the work's place, once.
func (a *admission) finish(outcome overload.Outcome) {
	if outcome != overload.Unmeasured && a.ctx.Err() != nil {
		outcome = overload.Late
	}
	s := a.shedder
	now := s.lock()
	if !a.finished {
		a.finished = true
		s.core.Finish(&a.Ticket, now, outcome)
		s.tally.finished(now, outcome)
	}
	s.unlock()
}

// Progressed implements [record.Watcher].
func (a *admission) Progressed() {
	if a.record.Stream() {
		a.finish(overload.Unmeasured)
	}
	if a.outer != nil {
		a.outer.Progressed()
	}
}

func (a *admission) kind() scupper.EventKind {
	switch {
	case a.Verdict != overload.Admitted:
		return scupper.EventRefused
	case a.shadowed != overload.Undecided:
		return scupper.EventShadowRefused
	}
	return scupper.EventAdmitted
}

func (a *admission) reason() scupper.Reason {
	if a.Verdict == overload.TooLate || a.shadowed == overload.TooLate {
		return scupper.ReasonDeadline
	}
	return scupper.ReasonOverloaded
}

// report sends the decision's event.
func (a *admission) report(key, route string) {
	if kind := a.kind(); kind == scupper.EventAdmitted {
		a.shedder.base.Admitted("", key)
	} else if a.Verdict != overload.Undecided {
		a.shedder.base.Emit(scupper.Event{Kind: kind, Key: key, Reason: a.reason(), Route: route})
	}
}

// maxRetryAfter spreads the return of refused clients over three seconds.
const maxRetryAfter = 3 * time.Second

func (a *admission) rejection() scupper.Rejection {
	return scupper.Rejection{Guard: a.shedder.base.Name, Reason: a.reason(), Status: a.reason().Status(), RetryAfter: 1 + rand.N(maxRetryAfter)}
}
