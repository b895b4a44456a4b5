package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/backoff"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/queue/backend"
)

// Permanent marks an error that no retry can mend: the job becomes a dead letter at
// once. It is the same mark as retry.Permanent's, and returns nil for nil.
func Permanent(err error) error { return backoff.Permanent(err) }

var (
	errShutdown  = errors.New("queue: the workers are stopping")
	errLeaseLost = errors.New("queue: the job has been given to another worker")
	errTimeout   = fmt.Errorf("queue: the job ran out of time: %w", context.DeadlineExceeded)
)

const (
	// stuckAfter is how long a job may ignore the end of its context.
	stuckAfter = time.Second

	// maxPause keeps one long Retry-After from stopping the tenant's other jobs too.
	maxPause = 30 * time.Second

	maxErrorLength = 1024
)

// attempt is one run of a job.
type attempt struct {
	job     Job
	tenant  string // the key of its entry in workers.tenants
	began   time.Time
	cancel  context.CancelCauseFunc
	settled atomic.Bool
}

func (w *workers) start(job Job) {
	a := &attempt{job: job, began: time.Now()}
	if w.fair != nil {
		a.tenant = job.Tenant
	}
	client := cmp.Or(job.Tenant, job.Owner)
	ctx := context.WithValue(context.WithoutCancel(w.alive), jobTenantKey{}, client)
	ctx, a.cancel = context.WithCancelCause(scupper.WithClient(ctx, client))
	w.occupy(a)

	go func() {
		ctx, cancel := context.WithTimeoutCause(ctx, w.config.AttemptTimeout, errTimeout)
		defer cancel()
		defer context.AfterFunc(ctx, func() { w.abandon(a, context.Cause(ctx)) })()

		err := errors.New("the job's goroutine exited")
		defer func() {
			if value := recover(); value != nil {
				err = fmt.Errorf("panic: %v", value)
			}
			switch cause := context.Cause(ctx); {
			case err == nil || cause == nil:
			case errors.Is(cause, errTimeout):
				err = fmt.Errorf("%w: %w", cause, err)
			default:
				err = cause
			}
			if a.settled.CompareAndSwap(false, true) {
				w.settle(a, err)
			} else {
				w.countStuck(a, -1)
			}
		}()
		err = w.work(ctx, job)
	}()
}

// abandon ends an attempt whose job goes on after its context has ended.
func (w *workers) abandon(a *attempt, cause error) {
	if guard.Sleep(w.alive, stuckAfter) == nil && a.settled.CompareAndSwap(false, true) {
		w.countStuck(a, 1)
		w.settle(a, cause)
	}
}

// settle tells the backend how an attempt ended, and frees its place.
func (w *workers) settle(a *attempt, err error) {
	now := time.Now()
	ending, outcome := w.ending(a.job, err)
	w.mu.Lock()
	switch outcome {
	case outcomePaused:
		w.pause(a, now.Add(min(ending.Delay, maxPause)))
	case outcomeDone, outcomeRetried, outcomeDead:
		w.throttle.add(a.tenant, now.Sub(a.began), err != nil && !backoff.IsPermanent(err), now)
	}
	w.mu.Unlock()

	// It keeps its lease meanwhile, so a short outage does not make it run again.
	for w.alive.Err() == nil {
		failure := w.config.Backend.Finish(w.alive, ending)
		if w.note(failure); failure == nil {
			break
		}
		await(w.alive, pollInterval, nil, nil)
	}
	w.base.Emit(scupper.Event{Kind: scupper.EventJobEnded, Rule: outcome, Duration: now.Sub(a.began), Err: err})

	w.vacate(a)
	nudge(w.freed)
}

// How an attempt can end, which is the Rule of its event.
const (
	outcomeDone       = "done"
	outcomeRetried    = "retried"
	outcomeDead       = "dead"
	outcomePaused     = "paused"
	outcomeHandedBack = "handed_back"
)

func (w *workers) ending(job Job, err error) (backend.Ending, string) {
	c := &w.config
	e := backend.Ending{ID: job.ID, Delivery: job.Delivery, State: StateWaiting, Retention: c.Retention, MaxDone: c.MaxDone}
	if err == nil {
		e.State = StateDone
		return e, outcomeDone
	}
	if errors.Is(err, errShutdown) || errors.Is(err, errLeaseLost) {
		e.Free = true
		return e, outcomeHandedBack
	}
	text := fmt.Sprint(err)                                                                  // which survives an Error method that panics
	e.Error = strings.Clone(strings.ToValidUTF8(text[:min(len(text), maxErrorLength)], "?")) // or it would keep all of text
	rej, _ := errors.AsType[*scupper.Rejection](err)
	switch {
	case backoff.IsPermanent(err):
	case rej != nil && waitingMends(rej) && !errors.Is(err, errTimeout):
		e.Free, e.Delay = true, min(cmp.Or(max(rej.RetryAfter, 0), time.Second), longestTime)
		return e, outcomePaused
	case job.Attempts < c.Attempts:
		e.Delay = backoff.Jittered(c.BaseDelay, c.MaxDelay, job.Attempts-1)
		return e, outcomeRetried
	}
	e.State = StateDead
	return e, outcomeDead
}

// waitingMends reports whether the same job could be admitted later. A missed deadline
// has a RetryAfter for callers that can choose a longer one, which a job cannot.
func waitingMends(rej *scupper.Rejection) bool {
	if rej.Reason == scupper.ReasonDeadline {
		return false
	}
	// Not rej.Status: a transport makes that 503 whatever the reason.
	return rej.RetryAfter > 0 || rej.Reason.Status() == http.StatusServiceUnavailable
}
