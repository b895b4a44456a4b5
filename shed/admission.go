package shed

import (
	"context"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/clock"
	"github.com/scupper-go/scupper/internal/overload"
	"github.com/scupper-go/scupper/internal/stopwatch"
)

// admission is one piece of work, from its arrival to its end. A ticket left
// undecided belongs to a caller who has gone.
type admission struct {
	overload.Ticket
	exchange
	shedder *Shedder
	ctx     context.Context
	wake    chan struct{}
	waited  time.Duration

	shadowed overload.Verdict // what it would have been, in shadow mode
	gone     bool             // its caller had left when it arrived
	finished atomic.Bool
}

// reset readies a for other work. It reports false if something may still refer to it.
func (a *admission) reset() bool {
	if a.shared || a.Tracked() && (a.Verdict == overload.Admitted || a.wake != nil) {
		return false
	}
	stripe := a.Stripe
	*a = admission{}
	a.Stripe = stripe
	return true
}

// prepare fills in the ticket, given the shared clock's time, and returns the shedder's.
func (a *admission) prepare(reading time.Duration, key string, priority scupper.Priority) time.Duration {
	s := a.shedder
	if len(s.config.Signals) > 0 {
		s.readSignals()
		reading = clock.Now()
	}
	now := s.timeAt(reading)
	if left, limited := timeLeft(a.ctx, reading); limited {
		a.Deadline = now + min(max(left, 0), longestBudget)
	}
	a.gone = errAt(a.ctx, reading) == context.Canceled //nolint:errorlint // a context's error is never wrapped
	a.Client, a.Priority = xxhash.Sum64String(key), importance(priority)-importance(scupper.PriorityNormal)
	return now
}

// enter reports whether the work was decided without the lock.
func (a *admission) enter(now time.Duration) bool {
	s := a.shedder
	if a.gone && !s.base.Shadow() {
		return true
	}
	if !s.core.Enter(&a.Ticket, now) {
		return false
	}
	s.tally.add(now, a.Stripe, admitted)
	s.probeIfDue(now, false)
	return true
}

// arrive decides the work with the lock, and waits for that if need be.
func (a *admission) arrive() {
	s := a.shedder
	now := s.lock()
	a.Owner = a
	s.core.Arrive(&a.Ticket, now)
	switch verdict := a.Verdict; {
	case verdict != overload.Admitted && s.base.Shadow():
		a.shadowed = verdict
		if s.core.Force(&a.Ticket, now) && verdict == overload.Undecided {
			a.shadowed = overload.Shed
		}
	case verdict == overload.Undecided && s.core.Wait(&a.Ticket, now):
		a.waited = a.wait() - now
		now += a.waited
	}
	if a.Verdict == overload.Admitted {
		s.probeIfDue(now, false)
	}
	s.unlock()
	if a.Verdict != overload.Undecided {
		s.tally.add(now, a.Stripe, countOf(a.kind()))
	}
}

// wait releases the lock until the ticket is decided or its caller has gone, and returns the time.
func (a *admission) wait() time.Duration {
	s := a.shedder
	a.wake = make(chan struct{})
	s.unlock()
	paused := stopwatch.Pause(a.ctx)
	select {
	case <-a.wake:
	case <-a.ctx.Done():
	}
	paused.Resume()
	now := s.lock()
	switch a.Verdict {
	case overload.Undecided:
		s.core.Leave(&a.Ticket, now)
	case overload.Admitted:
		s.core.Run(&a.Ticket, now)
		if a.ctx.Err() != nil {
			s.core.Finish(&a.Ticket, now, overload.Unmeasured)
			a.Verdict = overload.Undecided
		}
	default:
	}
	if a.Verdict == overload.Undecided && a.ctx.Err() == context.DeadlineExceeded {
		a.Verdict = overload.TooLate
	}
	return now
}

// Decided implements [overload.Owner].
func (a *admission) Decided() { a.shedder.decided = append(a.shedder.decided, a) }

// finish gives up the work's place, once, at a time on the shared clock.
func (a *admission) finish(reading time.Duration, outcome overload.Outcome) {
	if a.finished.Swap(true) {
		return
	}
	if outcome != overload.Unmeasured && errAt(a.ctx, reading) != nil {
		outcome = overload.Late
	}
	s := a.shedder
	now := s.timeAt(reading)
	if !s.core.Exit(&a.Ticket, now, outcome) {
		s.core.Finish(&a.Ticket, s.lock(), outcome)
		s.unlock()
	}
	switch outcome {
	case overload.Served:
		s.tally.add(now, a.Stripe, served)
	case overload.Failed, overload.Late:
		s.tally.add(now, a.Stripe, failed)
	default:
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

// eventful reports whether the decision belongs in the request's record.
func (a *admission) eventful() bool { return a.waited > 0 || a.kind() != scupper.EventAdmitted }

// report tells the observer and the record of the decision. Without HTTP, w is nil.
func (a *admission) report(w http.ResponseWriter, key, route string) {
	if kind := a.kind(); kind == scupper.EventAdmitted {
		a.shedder.base.Admissions.AddAfter(a.ctx, w, a.Stripe, key, a.waited)
	} else if a.Verdict != overload.Undecided {
		a.shedder.base.Report(a.ctx, w, scupper.Event{Kind: kind, Key: key, Reason: a.reason(), Route: route}, a.waited)
	}
}

// maxRetryAfter spreads the return of refused clients over three seconds.
const maxRetryAfter = 3 * time.Second

func (s *Shedder) rejection(reason scupper.Reason) scupper.Rejection {
	return scupper.Rejection{Guard: s.base.Name, Reason: reason, Status: reason.Status(), RetryAfter: 1 + rand.N(maxRetryAfter)}
}
