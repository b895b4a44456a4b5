package bench

import (
	"context"
	"net/http"
	"path"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"github.com/scupper-go/scupper/internal/redistest"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/queue"
	"github.com/scupper-go/scupper/queue/redisqueue"
)

const queueCallers = 64

func openQueue(t testing.TB, client redis.UniversalClient, config queue.Config) *queue.Queue {
	backend := Must(redisqueue.New(client, redisqueue.Config{Name: "bench"}))
	t.Cleanup(func() { _ = backend.Close() })
	config.Backend = backend
	return Must(queue.New(config))
}

// startWorkers returns a function that stops them.
func startWorkers(q *queue.Queue, work func()) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { q.Run(ctx, func(context.Context, queue.Job) error { work(); return nil }) })
	return func() { cancel(); running.Wait() }
}

// produce calls enqueue n times in all, from every caller at once.
func produce(n int, enqueue func()) {
	var next atomic.Int64
	Parallel(queueCallers, func(int) {
		for next.Add(1) <= int64(n) {
			enqueue()
		}
	})
}

// timeJobs reports the cost of enqueueing and then draining a job. The count is fixed,
// so that starting workers and their polling weigh little.
func timeJobs(b *testing.B, n int, enqueue func(), start func(work func()) (stop func())) {
	began := time.Now()
	produce(n, enqueue)
	enqueued := time.Now()
	var worked atomic.Int64
	all := make(chan struct{})
	stop := start(func() {
		if worked.Add(1) == int64(n) {
			close(all)
		}
	})
	<-all
	b.ReportMetric(float64(time.Since(began))/float64(n), "ns/op")
	b.ReportMetric(float64(enqueued.Sub(began))/float64(n), "ns/enqueue")
	b.ReportMetric(float64(time.Since(enqueued))/float64(n), "ns/drain")
	stop()
}

func BenchmarkQueue(b *testing.B) {
	const jobs = 60_000
	for scene, payload := range map[string][]byte{"empty": nil, "4KiB": body4K} {
		b.Run(scene+"/scupper", func(b *testing.B) {
			q := openQueue(b, redistest.Start(b).Client(), queue.Config{MaxDepth: jobs, MaxConcurrent: queueCallers})
			timeJobs(b, jobs, func() { Must(q.Enqueue(b.Context(), queue.Work{Payload: payload})) }, func(work func()) func() { return startWorkers(q, work) })
		})
		b.Run(scene+"/asynq", func(b *testing.B) {
			connection := asynq.RedisClientOpt{Addr: redistest.Start(b).Addr, PoolSize: queueCallers}
			client := asynq.NewClient(connection)
			defer client.Close()
			timeJobs(b, jobs, func() { Must(client.Enqueue(asynq.NewTask("job", payload))) }, func(work func()) func() {
				server := asynq.NewServer(connection, asynq.Config{Concurrency: queueCallers, LogLevel: asynq.ErrorLevel, TaskCheckInterval: 10 * time.Millisecond})
				Equal(b, "error", server.Start(asynq.HandlerFunc(func(context.Context, *asynq.Task) error { work(); return nil })), nil)
				return server.Shutdown
			})
		})
	}
}

// Each job that ends is replaced, so the depth stays as it is.
func BenchmarkQueueDepth(b *testing.B) {
	const jobs = 60_000
	for name, depth := range map[string]int{"scupper": 1000, "scupper-at-1M": 1_000_000} {
		b.Run(name, func(b *testing.B) {
			q := openQueue(b, redistest.Start(b).Client(), queue.Config{MaxDepth: 2 * depth, MaxConcurrent: queueCallers})
			enqueue := func() { Must(q.Enqueue(b.Context(), queue.Work{})) }
			produce(depth, enqueue)
			timeJobs(b, jobs, func() {}, func(work func()) func() { return startWorkers(q, func() { enqueue(); work() }) })
		})
	}
}

// Producers offer ten times what the workers may do, through the Handler.
func BenchmarkQueueFlood(b *testing.B) {
	const rate, length, maxDepth = 200, 30 * time.Second, 1000
	server := redistest.Start(b)
	q := openQueue(b, server.Client(), queue.Config{Rate: rate, MaxDepth: maxDepth})
	var worked atomic.Int64
	defer startWorkers(q, func() { worked.Add(1) })()

	h, w, r := q.SubmitHandler("/jobs"), newSink(), clients(1, ipv4)[0]
	var accepted []string
	deepest, began := 0, time.Now()
	for n := time.Duration(0); time.Since(began) < length; n++ {
		time.Sleep(time.Until(began.Add(n * time.Second / (10 * rate))))
		if w.serve(h, r) == http.StatusAccepted {
			accepted = append(accepted, path.Base(w.header.Get("Location")))
		}
		if n%100 == 0 {
			deepest = max(deepest, Must(q.Stats(b.Context())).Depth)
		}
	}
	b.ReportMetric(100*float64(worked.Load())/time.Since(began).Seconds()/rate, "%-of-rate")
	Eventually(b, "an empty queue", func() bool { return Must(q.Stats(b.Context())).Depth == 0 })
	b.ReportMetric(float64(unfinished(b, q, "1.0.0.0", accepted)), "lost")
	b.ReportMetric(float64(len(accepted)), "accepted")
	b.ReportMetric(float64(deepest), "deepest")
	b.ReportMetric(float64(server.Stat("memory", "used_memory_peak:"))/(1<<20), "Redis-MiB")
	b.ReportMetric(float64(liveHeap())/(1<<20), "heap-MiB")
	b.ReportMetric(0, "ns/op")
}

// unfinished counts the jobs that are neither done nor dead letters.
func unfinished(t testing.TB, q *queue.Queue, key string, ids []string) int64 {
	var next, count atomic.Int64
	produce(len(ids), func() {
		if job, _ := q.Status(t.Context(), key, ids[next.Add(1)-1]); job.State != queue.StateDone && job.State != queue.StateDead {
			count.Add(1)
		}
	})
	return count.Load()
}
