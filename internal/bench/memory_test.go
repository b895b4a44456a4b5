package bench

import (
	"context"
	"log/slog"
	"net/http"
	"regexp"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/admin"
	"github.com/scupper-go/scupper/internal/redistest"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/queue"
	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/store/redisstore"
)

// loginReplica is a limiter of 5 tries a day and its console, on Redis.
type loginReplica struct {
	limiter *ratelimit.Limiter
	console *admin.Console
}

func newLoginReplica(b *testing.B, server *redistest.Server) loginReplica {
	quiet := slog.New(slog.DiscardHandler)
	shared := Must(redisstore.New(server.Client(), redisstore.Config{Logger: quiet}))
	b.Cleanup(func() { _ = shared.Close() })
	console := Must(admin.New(admin.Config{Store: shared, Logger: quiet, Authorize: func(*http.Request) (string, bool) { return "", true }}))
	b.Cleanup(func() { _ = console.Close() })
	rule := ratelimit.Rule{Name: "account", Limit: ratelimit.Limit{Count: 5, Per: 24 * time.Hour}}
	limiter := Must(ratelimit.New(ratelimit.Config{Name: "login", Store: shared, Rules: []ratelimit.Rule{rule}}))
	Equal(b, "error", console.Add(limiter), nil)
	return loginReplica{limiter, console}
}

func (r loginReplica) admits(key string) bool {
	return r.limiter.Allow(context.Background(), ratelimit.Claim{Key: key}) == nil
}

func (r loginReplica) block(b *testing.B, key string) {
	if w := Serve(r.console, Request("POST /block?key="+key)); w.Code != http.StatusOK {
		b.Errorf("blocking %s: %s", key, w.Body)
	}
}

// BenchmarkOneOffKeys tries b.N made-up names once each, on 4 replicas. Run it with
// -benchtime 10000000x.
func BenchmarkOneOffKeys(b *testing.B) {
	for _, c := range [][2]string{{"0", "noeviction"}, {"8mb", "noeviction"}, {"8mb", "volatile-lru"}} {
		b.Run(c[0]+"-"+c[1], func(b *testing.B) {
			const accounts = 100
			server := redistest.Start(b, "maxmemory "+c[0], "maxmemory-policy "+c[1])
			var fleet [4]loginReplica
			for i := range fleet {
				fleet[i] = newLoginReplica(b, server)
			}
			for i := range 5 * accounts {
				fleet[0].admits("account" + strconv.Itoa(i%accounts))
			}
			var next, lockedOut atomic.Int64
			b.ResetTimer()
			produce(b.N, func() {
				if i := next.Add(1); !fleet[i%4].admits(strconv.FormatInt(i, 10)) {
					lockedOut.Add(1)
				}
			})
			b.StopTimer()
			forgiven := 0
			for i := range accounts {
				if fleet[1].admits("account" + strconv.Itoa(i)) {
					forgiven++
				}
			}
			Equal(b, "accounts forgiven", forgiven, 0)
			Equal(b, "new clients locked out", lockedOut.Load(), 0)
			Equal(b, "keys that Redis evicted", server.Stat("stats", "evicted_keys:"), 0)
			Equal(b, "writes that Redis refused", server.Stat("errorstats", "errorstat_OOM:count="), 0)
			Must(openQueue(b, server.Client(), queue.Config{}).Enqueue(b.Context(), queue.Work{Payload: []byte("job")}))
			fleet[0].block(b, "203.0.113.9")
			b.ReportMetric(float64(server.Stat("memory", "used_memory_peak:"))/(1<<20), "peak-MiB")
			b.ReportMetric(float64(Must(server.Do("dbsize").Int())), "keys")
		})
	}
}

// BenchmarkBlocks makes b.N blocks through a console, and then leaves 20 replicas idle.
// Run it with -benchtime 100000x.
func BenchmarkBlocks(b *testing.B) {
	server := redistest.Start(b)
	first := newLoginReplica(b, server)
	var next atomic.Int64
	b.ResetTimer()
	produce(b.N, func() { first.block(b, strconv.FormatInt(next.Add(1), 10)) })
	b.StopTimer()
	first.block(b, "last")
	for range 19 {
		r := newLoginReplica(b, server)
		Eventually(b, "the last block arrives", func() bool {
			return ReasonOf(r.limiter.Allow(b.Context(), ratelimit.Claim{Key: "last"})) == scupper.ReasonDenied
		})
	}
	const settle, idle = 2 * time.Second, 3 * time.Second
	time.Sleep(settle)
	server.Do("config", "resetstat")
	time.Sleep(idle)
	usec := regexp.MustCompile(`cmdstat_evalsha:calls=\d+,usec=(\d+)`).FindStringSubmatch(server.Info("commandstats"))
	busy := Must(strconv.Atoi(usec[1]))
	b.ReportMetric(100*float64(busy)/float64(idle.Microseconds()), "idle-%core")
	b.ReportMetric(float64(server.Stat("memory", "used_memory:"))/(1<<20), "MiB")
}
