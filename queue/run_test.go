package queue_test

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/queue"
)

type work = func(context.Context, queue.Job) error

// run starts workers, and returns a function that stops them.
func run(q *queue.Queue, w work) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { q.Run(ctx, w) })
	return func() { cancel(); running.Wait() }
}

func fill(q *queue.Queue, n int) (last string) {
	for range n {
		last = Must(q.Enqueue(context.Background(), queue.Work{Payload: []byte("payload")}))
	}
	return last
}

func status(q *queue.Queue, id string) queue.Job { return Must(q.Status(context.Background(), "", id)) }

func TestJobsThatGoWrongBecomeDeadLetters(t *testing.T) {
	for text, c := range map[string]struct {
		attempts int
		work     work
	}{
		"failed":      {3, func(context.Context, queue.Job) error { return errors.New("failed") }},
		"hopeless":    {1, func(context.Context, queue.Job) error { return queue.Permanent(errors.New("hopeless")) }},
		"panic: oops": {3, func(context.Context, queue.Job) error { panic("oops") }},
		"exited":      {3, func(context.Context, queue.Job) error { runtime.Goexit(); return nil }},
		"out of time": {3, func(context.Context, queue.Job) error { time.Sleep(30 * time.Minute); return nil }},
	} {
		synctest.Test(t, func(t *testing.T) {
			q := inMemory(queue.Config{Attempts: 3, AttemptTimeout: time.Minute})
			id, stop := fill(q, 1), run(q, c.work)
			time.Sleep(40 * time.Minute)
			stop()
			dead := Must(q.DeadLetters(t.Context(), 0, 10))
			if len(dead) != 1 || dead[0].Attempts != c.attempts || !strings.Contains(dead[0].LastError, text) || string(dead[0].Payload) != "payload" {
				t.Fatalf("%s: the dead letters are %+v", text, dead)
			}
			Equal(t, "redriven", Must(q.Redrive(t.Context(), id)), 1)
			defer run(q, func(context.Context, queue.Job) error { return nil })()
			time.Sleep(time.Second)
			Equal(t, "state", status(q, id).State, queue.StateDone)
		})
	}
}

func TestDeadLettersAreBoundedByRefusingNewJobs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := inMemory(queue.Config{MaxDead: 1, Attempts: 1})
		id := fill(q, 1)
		defer run(q, func(context.Context, queue.Job) error { return errors.New("failed") })()
		time.Sleep(time.Second)
		Equal(t, "before a purge", submit(q, "a", "").StatusCode, 503)
		Equal(t, "purged", Must(q.Purge(t.Context(), id, "unknown")), 1)
		Equal(t, "after it", submit(q, "a", "").StatusCode, 202)
	})
}

func TestARejectionPausesWithoutSpendingAttempts(t *testing.T) {
	for _, retryAfter := range []time.Duration{5 * time.Second, 0} {
		synctest.Test(t, func(t *testing.T) {
			q, reopens := inMemory(queue.Config{Attempts: 1}), time.Now().Add(time.Minute)
			fill(q, 100)
			var refused atomic.Int64
			defer run(q, func(context.Context, queue.Job) error {
				if time.Now().Before(reopens) {
					refused.Add(1)
					return &scupper.Rejection{Reason: scupper.ReasonBreakerOpen, RetryAfter: retryAfter}
				}
				return nil
			})()
			time.Sleep(2 * time.Minute)
			Equal(t, "counts", Must(q.Stats(t.Context())), queue.Stats{})
			Equal(t, "few calls", refused.Load() <= 4*int64(time.Minute/max(retryAfter, time.Second)+1), true)
		})
	}
}

func TestRateAndConcurrencyHoldAndYieldToTrouble(t *testing.T) {
	for _, trouble := range []error{nil, errors.New("failed")} { // slow, or failing
		synctest.Test(t, func(t *testing.T) {
			q := inMemory(queue.Config{Rate: 50, MaxConcurrent: 16, Attempts: 100})
			fill(q, 10_000)
			var started, running atomic.Int64
			var troubled atomic.Bool
			defer run(q, func(context.Context, queue.Job) error {
				started.Add(1)
				defer running.Add(-1)
				Equal(t, "within the cap", running.Add(1) <= 16, true)
				if time.Sleep(20 * time.Millisecond); !troubled.Load() {
					return nil
				}
				if trouble == nil {
					time.Sleep(200 * time.Millisecond)
				}
				return trouble
			})()
			expect := func(what string, settle time.Duration, least, most int64) {
				time.Sleep(settle)
				started.Store(0)
				if time.Sleep(4 * time.Second); started.Load() < least || started.Load() > most {
					t.Errorf("%s: %d jobs in 4 s, want %d to %d", what, started.Load(), least, most)
				}
			}
			expect("healthy", 5*time.Second, 195, 205)
			troubled.Store(true)
			expect("in trouble", 3*time.Second, 1, 50)
			troubled.Store(false)
			expect("recovered", 20*time.Second, 195, 205)
		})
	}
}

func TestALongJobIsNotStolen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := inMemory(queue.Config{LeaseTTL: 3 * time.Second})
		var runs atomic.Int64
		slow := func(context.Context, queue.Job) error { runs.Add(1); time.Sleep(time.Minute); return nil }
		id := fill(q, 1)
		defer run(q, slow)()
		defer run(q, slow)()
		time.Sleep(2 * time.Minute)
		Equal(t, "runs", runs.Load(), 1)
		Equal(t, "state", status(q, id).State, queue.StateDone)
	})
}

func TestShutdownFinishesOrHandsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := inMemory(queue.Config{Grace: 5 * time.Second})
		short, long := fill(q, 1), fill(q, 1)
		stop := run(q, func(ctx context.Context, job queue.Job) error {
			if job.ID == short {
				time.Sleep(3 * time.Second)
			} else {
				<-ctx.Done()
			}
			return ctx.Err()
		})
		time.Sleep(time.Second)
		stop()
		Equal(t, "the short job", status(q, short).State, queue.StateDone)
		Equal(t, "the long job", status(q, long).State, queue.StateWaiting)
		Equal(t, "its attempts", status(q, long).Attempts, 0)
	})
}
