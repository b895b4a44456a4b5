package redisqueue_test

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/redistest"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/queue"
	"github.com/scupper-go/scupper/queue/backend"
	"github.com/scupper-go/scupper/queue/queuetest"
	"github.com/scupper-go/scupper/queue/redisqueue"
)

func open(t *testing.T, client redis.UniversalClient, name string) *redisqueue.Backend {
	b := Must(redisqueue.New(client, redisqueue.Config{Name: name}))
	t.Cleanup(func() { _ = b.Close() })
	return b
}

func submission(id, tenant string, size int) backend.Submission {
	return backend.Submission{ID: id, Tenant: tenant, Payload: make([]byte, size), MaxDepth: 1000, MaxPerTenant: 1000, MaxDead: 1000, MaxAge: time.Hour}
}

// submit adds n jobs with payloads of a size, in any order, and returns their IDs.
func submit(t *testing.T, b *redisqueue.Backend, n, size int, tenant func(int) string) []string {
	ids := make([]string, n)
	Parallel(n, func(i int) { ids[i] = Must(b.Add(t.Context(), submission(strconv.Itoa(i), tenant(i), size))).ID })
	return ids
}

func TestContract(t *testing.T) {
	for name, start := range map[string]func(*testing.T) redis.UniversalClient{
		"standalone": func(t *testing.T) redis.UniversalClient { return redistest.Start(t).Client() },
		"sentinel":   func(t *testing.T) redis.UniversalClient { return redistest.StartSentinel(t).Client() },
		"cluster":    func(t *testing.T) redis.UniversalClient { return redistest.StartCluster(t).Client() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			client, n := start(t), 0
			queuetest.Run(t, func(t *testing.T) queue.Backend { n++; return open(t, client, "q"+strconv.Itoa(n)) })
		})
	}
}

// work runs jobs that succeed, until stop is called.
func work(t *testing.T, q *queue.Queue) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { q.Run(ctx, func(context.Context, queue.Job) error { return nil }) })
	return func() {
		cancel()
		running.Wait()
	}
}

func awaitEmpty(t *testing.T, q *queue.Queue) {
	Eventually(t, "an empty queue", func() bool { counts, err := q.Stats(t.Context()); return err == nil && counts.Depth == 0 })
}

func drain(t *testing.T, q *queue.Queue) {
	stop := work(t, q)
	defer stop()
	awaitEmpty(t, q)
}

func TestNoFalse202WhileRedisIsDownAndNoJobLost(t *testing.T) {
	server := redistest.Start(t, "appendonly yes", "appendfsync always")
	q := Must(queue.New(queue.Config{Backend: open(t, server.Client(), "q")}))
	id := Must(q.Enqueue(t.Context(), queue.Work{Key: "owner"}))
	server.Kill()
	w := Serve(q.SubmitHandler("/jobs"), Request("POST /jobs"))
	Equal(t, "status", w.Code, http.StatusServiceUnavailable)
	Equal(t, "has Retry-After", w.Header().Get("Retry-After") != "", true)
	server.Restart()
	drain(t, q)
	Equal(t, "state", Must(q.Status(t.Context(), "owner", id)).State, queue.StateDone)
}

func TestAFullServerRefusesJobsButDrainsEvenAfterARestart(t *testing.T) {
	server := redistest.Start(t, "appendonly yes", "appendfsync always", "maxmemory 4mb", "maxmemory-policy noeviction")
	q := Must(queue.New(queue.Config{Backend: open(t, server.Client(), "q")}))
	var err error
	accepted := -1
	for ; err == nil; accepted++ {
		_, err = q.Enqueue(t.Context(), queue.Work{Payload: make([]byte, 60<<10)})
	}
	ErrorNames(t, err, "OOM")
	Equal(t, "depth", Must(q.Stats(t.Context())).Depth, accepted)
	server.Kill()
	_, err = q.Stats(t.Context())
	Equal(t, "failed", err != nil, true)
	server.Restart()
	Eventually(t, "a smaller limit", func() bool { return server.Do("config", "set", "maxmemory", "3mb").Err() == nil })
	drain(t, q)
	Must(q.Enqueue(t.Context(), queue.Work{}))
}

func TestTheQueueMarksItsBackendsErrors(t *testing.T) {
	b, ctx := open(t, redistest.Start(t).Client(), "q"), t.Context()
	q := Must(queue.New(queue.Config{Backend: b}))
	id := Must(q.Enqueue(ctx, queue.Work{}))
	Equal(t, "error", b.Close(), nil)
	check := func(_ any, err error) { t.Helper(); ErrorNames(t, err, "queue: redisqueue: ") }
	check(q.Stats(ctx))
	check(q.Status(ctx, "", id))
	check(q.DeadLetters(ctx, 0, 1))
	check(q.Redrive(ctx, id))
	check(q.Purge(ctx, id))
}

func TestBadConfigurationNamesTheField(t *testing.T) {
	client := redis.NewClient(&redis.Options{Addr: "127.0.0.1:" + strconv.Itoa(FreePort(t))})
	defer client.Close()
	for field, config := range map[string]redisqueue.Config{"Name": {}, "Prefix": {Name: "q", Prefix: "{"}, "Timeout": {Name: "q", Timeout: -time.Second}} {
		_, err := redisqueue.New(client, config)
		ErrorNames(t, err, field)
	}
}

func TestARingIsRefused(t *testing.T) {
	ring := redis.NewRing(&redis.RingOptions{})
	defer ring.Close()
	_, err := redisqueue.New(ring, redisqueue.Config{Name: "q"})
	ErrorNames(t, err, "Ring")
}

func TestJobsWhoseHashIsLostTakeUpNoRoom(t *testing.T) {
	server, ctx := redistest.Start(t), t.Context()
	b := open(t, server.Client(), "q")
	q := Must(queue.New(queue.Config{Backend: b, MaxPerTenant: 4, MaxDead: 1}))
	for range 4 {
		Must(q.Enqueue(ctx, queue.Work{}))
	}
	jobs := Must(b.Take(ctx, 3, time.Hour, 5))
	for i, state := range []queue.State{queue.StateWaiting, queue.StateDead} {
		Equal(t, "error", b.Finish(ctx, backend.Ending{ID: jobs[i].ID, Delivery: 1, State: state, Delay: time.Hour}), nil)
	}
	server.Do("del", "scupper:2:q:{q}:jobs")

	for range 4 {
		Must(q.Enqueue(ctx, queue.Work{}))
	}
	Equal(t, "dead letters", len(Must(q.DeadLetters(ctx, 0, 9))), 0)
	drain(t, q)
	Equal(t, "counts", Must(q.Stats(ctx)), queue.Stats{})
}

func TestLaterJobsRunWhicheverKeyIsLost(t *testing.T) {
	server, ctx := redistest.Start(t), t.Context()
	for _, key := range []string{"jobs", "ready:t", "turns", "heads", "running", "delayed", "dead", "done", "shares:live", "shares:dead", "shares:done", "tally"} {
		name := strings.ReplaceAll(key, ":", "-")
		b := open(t, server.Client(), name)
		submit(t, b, 6, 0, func(int) string { return "t" })
		for i, state := range []queue.State{queue.StateWaiting, queue.StateDead, queue.StateDone} {
			job := Must(b.Take(ctx, 1+i/2, time.Hour, 5))[0] // the last time, another is left running
			Equal(t, "error", b.Finish(ctx, backend.Ending{ID: job.ID, Delivery: 1, State: state, Delay: time.Hour, Retention: time.Hour, MaxDone: 9}), nil)
		}
		Equal(t, key+" deleted", Must(server.Do("del", "scupper:2:q:{"+name+"}:"+key).Int()), 1)

		Equal(t, "ID", Must(b.Add(ctx, submission("later", "t", 0))).ID, "later")
		started := slices.ContainsFunc(Must(b.Take(ctx, 9, time.Hour, 5)), func(job backend.Job) bool { return job.ID == "later" })
		Equal(t, "a later job starts without "+key, started, true)
	}
}

func TestAJobFetchedDuringAFreezeRunsEvenWithOneAttempt(t *testing.T) {
	t.Parallel()
	server, events, ctx := redistest.Start(t), new(Events), t.Context()
	b := open(t, server.Client(), "q")
	q := Must(queue.New(queue.Config{Backend: b, Attempts: 1, LeaseTTL: time.Second, Options: scupper.Options{Observer: events}}))
	Must(b.Take(ctx, 1, time.Hour, 1)) // so that the server knows the script
	id := Must(q.Enqueue(ctx, queue.Work{Key: "owner"}))

	server.Freeze()
	stop := work(t, q)
	defer stop()
	time.Sleep(2500 * time.Millisecond)
	Eventually(t, "the worker gives up on its fetch", func() bool { return events.States() != "" })
	server.Thaw()
	awaitEmpty(t, q)
	job := Must(q.Status(ctx, "owner", id))
	Equal(t, "state", job.State, queue.StateDone)
	Equal(t, "the fetch that nobody heard", job.LastError, backend.WorkerLost)
}

func TestEverythingButAddingWorksOnAFullServer(t *testing.T) {
	server, ctx := redistest.Start(t), t.Context()
	b := open(t, server.Client(), "q")
	submit(t, b, 4, 100, strconv.Itoa)
	server.Do("config", "set", "maxmemory", "1")
	_, err := b.Add(ctx, submission("new", "t", 0))
	ErrorNames(t, err, "OOM")

	jobs := Must(b.Take(ctx, 4, time.Hour, 5))
	Equal(t, "leases lost", len(Must(b.Extend(ctx, jobs))), 0)
	for i, state := range []queue.State{queue.StateDead, queue.StateDead, queue.StateWaiting, queue.StateDone} {
		Equal(t, "error", b.Finish(ctx, backend.Ending{ID: jobs[i].ID, Delivery: 1, State: state, Delay: time.Millisecond}), nil)
	}
	Equal(t, "dead letters", len(Must(b.Dead(ctx, 0, 9))), 2)
	Equal(t, "redriven", Must(b.Redrive(ctx, []string{jobs[0].ID}, 9)), 1)
	Equal(t, "purged", Must(b.Purge(ctx, []string{jobs[1].ID})), 1)
	drain(t, Must(queue.New(queue.Config{Backend: b})))
	Equal(t, "the job redriven", Must(b.Find(ctx, jobs[0].ID)).State, queue.StateDone)
}

// A server that is full of jobs that are done admits no job, so none will end and clear them away.
func TestIdleWorkersForgetJobsPastTheirRetention(t *testing.T) {
	t.Parallel()
	server, ctx := redistest.Start(t), t.Context()
	b := open(t, server.Client(), "q")
	submit(t, b, 300, 0, strconv.Itoa)
	jobs := append(Must(b.Take(ctx, 200, time.Hour, 1)), Must(b.Take(ctx, 200, time.Hour, 1))...)
	server.Do("config", "set", "maxmemory", "1")
	Parallel(len(jobs), func(i int) {
		Equal(t, "error", b.Finish(ctx, backend.Ending{ID: jobs[i].ID, Delivery: 1, State: queue.StateDone, Retention: time.Second, MaxDone: 1000}), nil)
	})
	Eventually(t, "every job is forgotten", func() bool {
		Must(b.Take(ctx, 1, time.Hour, 1))
		return server.Admin.Exists(ctx, "scupper:2:q:{q}:jobs").Val() == 0
	})
}
