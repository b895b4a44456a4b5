package queue_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/client"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/queue"
	"github.com/scupper-go/scupper/queue/backend"
)

// offer submits n jobs whose payload is their tenant's name, and returns how many were accepted.
func offer(q *queue.Queue, tenant string, n int) (accepted int) {
	for range n {
		if _, err := q.Enqueue(scupper.WithClient(context.Background(), tenant), queue.Work{Payload: []byte(tenant)}); err == nil {
			accepted++
		}
	}
	return accepted
}

const ordinaryJobs = 600

// beside returns how many jobs of ordinary tenants end in half a minute, beside a tenant whose
// jobs are as bad has them. The ordinary offer 20 a second, of 70 ms each.
func beside(t *testing.T, config queue.Config, tenants int, bad func(ctx context.Context, never <-chan struct{}) error) (done int64) {
	synctest.Test(t, func(*testing.T) {
		q, never := inMemory(config), make(chan struct{})
		defer close(never)
		offer(q, "bad", 10_000)
		var count atomic.Int64
		defer run(q, func(ctx context.Context, job queue.Job) error {
			if string(job.Payload) == "bad" {
				return bad(ctx, never)
			}
			time.Sleep(70 * time.Millisecond)
			count.Add(1)
			return nil
		})()
		time.Sleep(12 * time.Second)
		for i := range ordinaryJobs {
			offer(q, strconv.Itoa(i%tenants), 1)
			offer(q, "bad", 2)
			time.Sleep(50 * time.Millisecond)
		}
		done = count.Load()
	})
	return done
}

func TestOneTenantCostsTheOthersNothing(t *testing.T) {
	type never = <-chan struct{}
	taking := func(d time.Duration, err error) func(context.Context, never) error {
		return func(ctx context.Context, _ never) error { return errors.Join(lasting(d)(ctx, queue.Job{}), err) }
	}
	refusal := &scupper.Rejection{Reason: scupper.ReasonRateLimited, RetryAfter: time.Second}
	for name, c := range map[string]struct {
		config queue.Config
		bad    func(context.Context, never) error
	}{
		"greedy":            {bad: taking(100*time.Millisecond, nil)},
		"quick":             {bad: taking(5*time.Millisecond, nil)},
		"failing":           {bad: taking(10*time.Millisecond, errors.New("failed"))},
		"dead at once":      {bad: taking(time.Microsecond, queue.Permanent(errors.New("failed")))},
		"refused":           {bad: taking(time.Microsecond, refusal)},
		"refused, paced":    {queue.Config{Rate: 20}, taking(time.Microsecond, refusal)},
		"slow":              {bad: taking(5*time.Second, nil)},
		"slow, under a cap": {queue.Config{MaxConcurrent: 4}, taking(700*time.Millisecond, nil)},
		"hanging":           {queue.Config{MaxAge: 10 * time.Second}, taking(time.Hour, nil)},
		"stuck":             {queue.Config{AttemptTimeout: time.Second}, func(_ context.Context, never never) error { <-never; return nil }},
	} {
		for _, tenants := range []int{1, 100} {
			if got := beside(t, c.config, tenants, c.bad); got < ordinaryJobs*99/100 {
				t.Errorf("%s: %d tenants finish %d of %d jobs", name, tenants, got, ordinaryJobs)
			}
		}
	}
}

func TestALoneTenantHasTheWholeDepthAndIsRefusedFirst(t *testing.T) {
	q := inMemory(queue.Config{})
	Equal(t, "alone", offer(q, "a", 10_001), 10_000)
	Equal(t, "another", offer(q, "b", 100), 100)
	Equal(t, "the first again", offer(q, "a", 1), 0)
}

func TestAConcurrencyThatIsSetIsNeverExceeded(t *testing.T) {
	for most, want := range map[int]int{4: 4, 0: 8} {
		synctest.Test(t, func(t *testing.T) {
			q := inMemory(queue.Config{MaxConcurrent: most})
			defer run(q, lasting(time.Hour))()
			for _, tenant := range []string{"a", "b", "c"} {
				offer(q, tenant, 10)
				time.Sleep(time.Minute)
			}
			Equal(t, "running", Must(q.Stats(t.Context())).Running, want)
		})
	}
}

func TestEveryonesTroubleSlowsTheWholeRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := inMemory(queue.Config{Rate: 50})
		for i := range 100 {
			offer(q, strconv.Itoa(i), 20)
		}
		var started atomic.Int64
		defer run(q, func(context.Context, queue.Job) error { started.Add(1); return errors.New("failed") })()
		time.Sleep(5 * time.Second)
		started.Store(0)
		time.Sleep(4 * time.Second)
		Equal(t, "few jobs", started.Load() <= 20, true)
	})
}

// mortal is a backend as one process sees it, which records nothing once that has died.
type mortal struct {
	*backend.Memory
	life context.Context
}

func (m mortal) Finish(ctx context.Context, e backend.Ending) error {
	if m.life.Err() != nil {
		return nil
	}
	return m.Memory.Finish(ctx, e)
}

func TestOnlyJobsThatKillTheirWorkerBecomeDeadLetters(t *testing.T) {
	for _, c := range []struct {
		attempts, killers int
		fuse              time.Duration
	}{
		{0, 1, 0}, {0, 1, 3 * time.Second}, {1, 1, 0}, {1, 1, 3 * time.Second}, {2, 1, 0}, {0, 20, 0}, {0, 20, 3 * time.Second},
		{1, 20, 0}, {1, 20, 3 * time.Second}, {2, 20, 0}, {2, 20, 3 * time.Second}, {1, 3, 3 * time.Second}, {2, 3, 3 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			shared := backend.NewMemory()
			q := Must(queue.New(queue.Config{Backend: shared}))
			offer(q, "neighbour", 2)
			offer(q, "killer", c.killers)
			offer(q, "another", 1)
			for range 10 * c.killers {
				life, die := context.WithTimeout(t.Context(), time.Minute)
				process := Must(queue.New(queue.Config{Backend: mortal{shared, life}, Attempts: c.attempts, Grace: time.Millisecond}))
				process.Run(life, func(ctx context.Context, job queue.Job) error {
					if string(job.Payload) == "killer" {
						time.Sleep(c.fuse)
						die()
					}
					return lasting(5*time.Second)(ctx, job)
				})
				die()
				time.Sleep(time.Minute)
			}
			Equal(t, "counts", Must(q.Stats(t.Context())), queue.Stats{Dead: c.killers})
			for _, letter := range Must(q.DeadLetters(t.Context(), 0, 100)) {
				Equal(t, "a dead letter", string(letter.Payload), "killer")
			}
		})
	}
}

func TestAReusedIdempotencyKeyIsRefused(t *testing.T) {
	q := inMemory(queue.Config{})
	Equal(t, "first", submit(q, "a", "May", "Idempotency-Key", "k").StatusCode, http.StatusAccepted)
	reused := submit(q, "a", "June", "Idempotency-Key", "k")
	Equal(t, "another payload", reused.StatusCode, http.StatusUnprocessableEntity)
	Equal(t, "Retry-After", reused.Header.Get("Retry-After"), "")
	_, err := q.Enqueue(t.Context(), queue.Work{Key: "a", IdempotencyKey: "k"})
	Equal(t, "reason", ReasonOf(err), scupper.ReasonKeyReused)
	Must(q.Enqueue(t.Context(), queue.Work{Key: "a", Tenant: "another", IdempotencyKey: "k"}))
	Equal(t, "depth", Must(q.Stats(t.Context())).Depth, 2)
}

func TestNamedClientsBehindOneAddressAreTenants(t *testing.T) {
	q := Must(queue.New(queue.Config{Backend: queue.NewMemory()}))
	serve := func(h http.Handler, line, user, body string) *http.Response {
		r := Request(line, "Idempotency-Key", "k")
		r.Body, r.ContentLength = io.NopCloser(strings.NewReader(body)), -1
		return Serve(h, r.WithContext(scupper.WithClient(r.Context(), user))).Result()
	}
	post := func(user, body string) *http.Response {
		return serve(q.SubmitHandler("/jobs"), "POST /jobs", user, body)
	}
	location := post("ann", "May").Header.Get("Location")
	Equal(t, "a repeat", post("ann", "May").Header.Get("Location"), location)
	Equal(t, "another's", post("bob", "May").Header.Get("Location") == location, false)
	Equal(t, "another payload", post("ann", "June").StatusCode, http.StatusUnprocessableEntity)
	Equal(t, "her status", serve(q.StatusHandler(), "GET "+location, "ann", "").StatusCode, http.StatusOK)
	Equal(t, "his look at it", serve(q.StatusHandler(), "GET "+location, "bob", "").StatusCode, http.StatusNotFound)
}

func TestAJobAndTheJobsThatItAddsRunAsItsTenant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, clients := inMemory(queue.Config{}), make(chan string, 3)
		defer run(q, func(ctx context.Context, job queue.Job) (err error) {
			clients <- client.From(ctx)
			if string(job.Payload) == "parent" {
				_, err = q.Enqueue(ctx, queue.Work{})
			}
			return err
		})()
		offer(q, "parent", 1)
		parent := <-clients
		Equal(t, "the child's client", <-clients, parent)
		offer(q, "stranger", 1)
		Equal(t, "a stranger has the same", <-clients == parent, false)
	})
}

func TestABackendThatIsNotFairStillPauses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := Must(queue.New(queue.Config{Backend: &flaky{Backend: queue.NewMemory()}}))
		fill(q, 100)
		var refused atomic.Int64
		defer run(q, func(context.Context, queue.Job) error {
			refused.Add(1)
			return &scupper.Rejection{Reason: scupper.ReasonBreakerOpen, RetryAfter: 10 * time.Second}
		})()
		time.Sleep(5 * time.Second)
		Equal(t, "few calls", refused.Load() <= 8, true)
	})
}

func TestRedriveKeepsToMaxPerTenant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := inMemory(queue.Config{MaxPerTenant: 1})
		stop := run(q, func(context.Context, queue.Job) error { return queue.Permanent(errors.New("failed")) })
		first := fill(q, 1)
		time.Sleep(time.Second)
		second := fill(q, 1)
		time.Sleep(time.Second)
		stop()
		Equal(t, "redriven", Must(q.Redrive(t.Context(), first, second)), 1)
		Equal(t, "the other", status(q, second).State, queue.StateDead)
	})
}

func TestARepeatThroughAGuardIsOneJobFromAnyAddress(t *testing.T) {
	q, work := inMemory(queue.Config{}), queue.Work{IdempotencyKey: "event"}
	first := Must(q.Enqueue(t.Context(), work))
	for _, address := range []string{"192.0.2.1", "192.0.2.2"} {
		ctx := &client.Label{Context: t.Context(), Key: address, Source: client.Peer}
		Equal(t, "a repeat", Must(q.Enqueue(ctx, work)), first)
	}
	Equal(t, "a named client's is the same", Must(q.Enqueue(scupper.WithClient(t.Context(), "ann"), work)) == first, false)
}
