package bench

import (
	"context"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/scupper-go/scupper/internal/redistest"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/store/redisstore"
)

const (
	hotKeys, hotReplicas = 1000, 4

	// Each caller has a connection to itself, so that no peer waits for its pool.
	hotCallers = 256

	// Each key is offered 40 requests a second, which is 40% of its limit.
	hotRate, hotLimit, hotPer = 40 * hotKeys, 60_000, 10 * time.Minute

	// The measured time spans two renewals of every lot.
	hotWarmUp, hotMeasured = 5 * time.Second, 9 * time.Second
)

var hotLimiter = rateLimiter{"scupper-hot-keys", func(b *testing.B, client *redis.Client, count int, per time.Duration) middleware {
	shared := Must(redisstore.New(client, redisstore.Config{}))
	l := Must(ratelimit.New(ratelimit.Config{
		Name: "api", Store: shared, Rules: []ratelimit.Rule{{Limit: ratelimit.Limit{Count: count, Per: per}, HotKeys: true}},
	}))
	b.Cleanup(func() {
		if failed := l.Stats().StoreErrors; failed > 0 {
			b.Errorf("%d calls to Redis failed", failed)
		}
		_ = l.Flush(context.Background())
		_ = shared.Close()
	})
	return l.Handler
}}

// BenchmarkHotKeys spreads busy keys evenly over replicas that are 2 ms from Redis. Its operations
// are the commands that Redis counts, which include those that scripts run. Use -benchtime 1x.
func BenchmarkHotKeys(b *testing.B) {
	server := redistest.Link{Delay: 2 * time.Millisecond}.Start(b)
	commands := func() int { return server.Stat("stats", "total_commands_processed:") }
	for _, l := range append([]rateLimiter{hotLimiter}, redisLimiters...) {
		b.Run(l.name, func(b *testing.B) {
			server.Do("flushall")
			replicas := make([]http.Handler, hotReplicas)
			for i := range replicas {
				options := server.Options()
				options.PoolSize = hotCallers / hotReplicas
				replicas[i] = l.make(b, server.ClientWith(options), hotLimit, hotPer)(OK)
			}
			offer(b, replicas, hotWarmUp)
			before := commands()
			latencies := offer(b, replicas, time.Duration(b.N)*hotMeasured)
			b.ReportMetric(float64(commands()-before)/float64(len(latencies)), "redis-ops/req")
			b.ReportMetric(float64(latencies[len(latencies)/2])/1e3, "median-µs")
			b.ReportMetric(float64(latencies[len(latencies)*99/100])/1e3, "p99-µs")
			b.ReportMetric(float64(len(latencies))/hotMeasured.Seconds()/float64(b.N), "req/s")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// offer sends requests at hotRate, or as fast as the limiter goes, and returns how long each took, in order.
func offer(b *testing.B, replicas []http.Handler, length time.Duration) []time.Duration {
	requests, byCaller := clients(hotKeys, ipv4), make([][]time.Duration, hotCallers)
	var sent [hotReplicas]atomic.Int64
	var refusals atomic.Int64
	start := time.Now()
	Parallel(hotCallers, func(caller int) {
		w, replica := newSink(), caller%hotReplicas
		for time.Since(start) < length {
			n := sent[replica].Add(1)
			time.Sleep(time.Duration(n)*hotReplicas*time.Second/hotRate - time.Since(start))
			r := requests[(int(n)+replica*hotKeys/hotReplicas)%hotKeys]
			began := time.Now()
			status := w.serve(replicas[replica], r)
			byCaller[caller] = append(byCaller[caller], time.Since(began))
			if status != admitted {
				refusals.Add(1)
			}
		}
	})
	latencies := slices.Concat(byCaller...)
	if refusals.Load()*100 > int64(len(latencies)) {
		b.Fatalf("%d of %d requests were not admitted", refusals.Load(), len(latencies))
	}
	slices.Sort(latencies)
	return latencies
}
