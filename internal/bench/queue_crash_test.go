package bench

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/scupper-go/scupper/internal/redistest"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/queue"
)

var crashConfig = queue.Config{MaxDepth: 1 << 20, MaxDone: 1 << 20, MaxConcurrent: queueCallers, LeaseTTL: time.Second, Attempts: 20}

// runWorker is the process that gets killed. It writes down each job that it finishes.
func runWorker(addr, path string) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	record := Must(os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600))
	openQueue(new(testing.B), redis.NewClient(&redis.Options{Addr: addr}), crashConfig).Run(ctx, func(_ context.Context, job queue.Job) error {
		time.Sleep(time.Millisecond)
		_, err := record.WriteString(job.ID + "\n")
		return err
	})
}

type crashes struct{ lost, repeated, workers, servers int }

// crash submits jobs while it kills the worker twice a second and Redis at each quarter.
func crash(t testing.TB, jobs int) (c crashes) {
	server, path := redistest.Start(t, "appendonly yes", "appendfsync always"), filepath.Join(t.TempDir(), "record")
	q := openQueue(t, server.Client(), crashConfig)
	accepted := make([]string, jobs)
	var next, submitted atomic.Int64
	go produce(jobs, func() {
		i := next.Add(1) - 1
		for accepted[i] == "" && t.Context().Err() == nil {
			if accepted[i], _ = q.Enqueue(t.Context(), queue.Work{IdempotencyKey: strconv.Itoa(int(i))}); accepted[i] == "" {
				time.Sleep(20 * time.Millisecond)
			}
		}
		submitted.Add(1)
	})
	for empty, giveUp := false, time.Now().Add(4*time.Minute); !empty && time.Until(giveUp) > 0; c.workers++ {
		worker := child("worker", server.Addr, path)
		Equal(t, "error", worker.Start(), nil)
		for range 100 {
			if time.Sleep(5 * time.Millisecond); c.servers < 3 && submitted.Load() > int64((c.servers+1)*jobs/4) {
				server.Restart()
				c.servers++
			}
		}
		_, _ = worker.Process.Kill(), worker.Wait()
		all := submitted.Load() == int64(jobs)
		counts, err := q.Stats(t.Context())
		empty = all && err == nil && counts.Depth == 0
	}
	runs := map[string]int{}
	for id := range strings.FieldsSeq(string(Must(os.ReadFile(path)))) {
		runs[id]++
	}
	for _, id := range accepted {
		if runs[id] == 0 {
			c.lost++
		} else if runs[id] > 1 {
			c.repeated++
		}
	}
	Equal(t, "jobs run, with resubmissions counted once", len(runs), jobs)
	return c
}

func TestQueueLosesNothingInCrashes(t *testing.T) {
	Equal(t, "lost", crash(t, 4000).lost, 0)
}

func BenchmarkQueueCrashes(b *testing.B) {
	c := crash(b, 100_000)
	for unit, n := range map[string]int{"lost": c.lost, "repeated": c.repeated, "workers-killed": c.workers, "Redis-killed": c.servers, "ns/op": 0} {
		b.ReportMetric(float64(n), unit)
	}
}
