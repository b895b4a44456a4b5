package redisqueue_test

import (
	"context"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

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

func drain(t *testing.T, q *queue.Queue) {
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		q.Run(ctx, func(context.Context, queue.Job) error { return nil })
	}()
	Eventually(t, "an empty queue", func() bool { counts, err := q.Stats(ctx); return err == nil && counts.Depth == 0 })
	stop()
	<-stopped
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

func TestLargeDeadLettersAreListedAFewAtATime(t *testing.T) {
	server, ctx := redistest.Start(t), t.Context()
	b := open(t, server.Client(), "q")
	q := Must(queue.New(queue.Config{Backend: b, MaxPayload: 1 << 20}))
	for range 12 {
		Must(q.Enqueue(ctx, queue.Work{Payload: make([]byte, 1<<20)}))
		job := Must(b.Take(ctx, 1, time.Hour, 1))[0]
		Equal(t, "error", b.Finish(ctx, backend.Ending{ID: job.ID, Delivery: job.Delivery, State: queue.StateDead}), nil)
	}
	before := server.Calls("time") // which each script calls once
	Equal(t, "dead letters", len(Must(q.DeadLetters(ctx, 0, 12))), 12)
	Equal(t, "scripts", server.Calls("time")-before, 3)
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
