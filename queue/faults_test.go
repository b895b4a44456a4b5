package queue_test

import (
	"context"
	"errors"
	"math"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/queue"
)

func succeed(context.Context, queue.Job) error { return nil }

func TestRefusalsThatWaitingCannotMendSpendAttempts(t *testing.T) {
	for name, w := range map[string]work{
		"a missed deadline": func(context.Context, queue.Job) error {
			return &scupper.Rejection{Reason: scupper.ReasonDeadline, Status: http.StatusServiceUnavailable, RetryAfter: time.Second}
		},
		"a 429 that has only its reason": func(context.Context, queue.Job) error {
			return &scupper.Rejection{Reason: scupper.ReasonMissingKey}
		},
		"a 429 that a transport made a 503": func(context.Context, queue.Job) error {
			return &scupper.Rejection{Reason: scupper.ReasonCostTooHigh, Status: http.StatusServiceUnavailable}
		},
		"a refusal after AttemptTimeout": func(ctx context.Context, _ queue.Job) error {
			<-ctx.Done()
			return &scupper.Rejection{Reason: scupper.ReasonBreakerOpen, RetryAfter: time.Second}
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				q := inMemory(queue.Config{Attempts: 2, AttemptTimeout: time.Second})
				id := fill(q, 1)
				defer run(q, w)()
				time.Sleep(time.Minute)
				Equal(t, name, status(q, id).State, queue.StateDead)
			})
		})
	}
}

func TestAJobThatHangsForGoodDoesNotStopALoneWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, never := inMemory(queue.Config{MaxConcurrent: 1, AttemptTimeout: time.Second}), make(chan struct{})
		defer close(never)
		hung := fill(q, 1)
		defer run(q, func(_ context.Context, job queue.Job) error {
			if job.ID == hung {
				<-never
			}
			return nil
		})()
		time.Sleep(time.Minute)
		next := fill(q, 1)
		time.Sleep(2 * time.Second)
		Equal(t, "the hung job", status(q, hung).State, queue.StateDead)
		Equal(t, "the next", status(q, next).State, queue.StateDone)
	})
}

func TestTheLargestConcurrencyRunsJobs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := inMemory(queue.Config{MaxConcurrent: math.MaxInt})
		id := fill(q, 1)
		defer run(q, succeed)()
		time.Sleep(time.Second)
		Equal(t, "state", status(q, id).State, queue.StateDone)
	})
}

// flaky is a backend whose workers cannot reach it while it is down.
type flaky struct {
	queue.Backend
	down atomic.Bool
}

var errDown = errors.New("down")

func (f *flaky) Take(ctx context.Context, n int, lease time.Duration, attempts int) ([]queue.Job, error) {
	if f.down.Load() {
		return nil, errDown
	}
	return f.Backend.Take(ctx, n, lease, attempts)
}

func (f *flaky) Extend(ctx context.Context, jobs []queue.Job) ([]string, error) {
	if f.down.Load() {
		return nil, errDown
	}
	return f.Backend.Extend(ctx, jobs)
}

func lasting(d time.Duration) work {
	return func(ctx context.Context, _ queue.Job) error {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
		return ctx.Err()
	}
}

func TestAnOutageDoesNotTakeJobsFromLiveWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend := &flaky{Backend: queue.NewMemory()}
		q := Must(queue.New(queue.Config{Backend: backend, Attempts: 1}))
		live := fill(q, 1)
		defer run(q, lasting(3*time.Minute))()
		defer run(q, lasting(3*time.Minute))()
		time.Sleep(5 * time.Second)
		backend.down.Store(true)
		orphan := fill(q, 1)
		Must(backend.Backend.Take(t.Context(), 1, time.Hour, 1)) // by a worker that then dies
		time.Sleep(time.Minute)
		backend.down.Store(false)
		time.Sleep(30 * time.Second)
		Equal(t, "a dead worker's job", status(q, orphan).State, queue.StateDead)
		time.Sleep(2 * time.Minute)
		Equal(t, "a live worker's job", status(q, live).State, queue.StateDone)
	})
}

func TestAnOutageEndsAlthoughTheRunThatSawItHas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend, events := &flaky{Backend: queue.NewMemory()}, &Events{}
		q := Must(queue.New(queue.Config{Backend: backend, Options: scupper.Options{Observer: events}}))
		for _, down := range []bool{true, false} {
			backend.down.Store(down)
			stop := run(q, succeed)
			time.Sleep(5 * time.Second)
			stop()
		}
		Equal(t, "states", events.States(), "fallback normal")
	})
}

func TestALostLeaseDoesNotCancelTheNextDelivery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend := queue.NewMemory()
		q := Must(queue.New(queue.Config{Backend: backend}))
		id := fill(q, 1)
		defer run(q, lasting(time.Minute))()
		time.Sleep(time.Second)
		Must(backend.Take(t.Context(), 0, time.Millisecond, 5)) // ends the lease
		time.Sleep(2 * time.Minute)
		Equal(t, "state", status(q, id).State, queue.StateDone)
		Equal(t, "deliveries", status(q, id).Delivery, 2)
	})
}

func TestIdleTimeIsNotASlowDrain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := inMemory(queue.Config{MaxDepth: 1000, Rate: 20})
		defer run(q, succeed)()
		fill(q, 1)
		time.Sleep(time.Hour)
		var response *http.Response
		for range 5 {
			time.Sleep(time.Second)
			for response = submit(q, "a", ""); response.StatusCode == 202; {
				response = submit(q, "a", "")
			}
		}
		if got := Must(strconv.Atoi(response.Header.Get("Retry-After"))); got > 8 {
			t.Errorf("Retry-After is %d, want about 5", got)
		}
	})
}

func TestAnAmbiguousTenantIsNoWayAroundMaxPerTenant(t *testing.T) {
	q := inMemory(queue.Config{MaxPerTenant: 1, Tenant: func(*http.Request) string { return keyfunc.Ambiguous }})
	Equal(t, "status", submit(q, "a", "").StatusCode, http.StatusTooManyRequests)
}
