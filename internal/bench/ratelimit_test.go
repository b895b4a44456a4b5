package bench

import (
	"net/http"
	"runtime"
	"testing"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/redistest"
	. "github.com/scupper-go/scupper/internal/testkit"
)

// A scene is a limit and the traffic sent at it.
type scene struct {
	name     string
	requests []*http.Request
	callers  int
	count    int
	per      time.Duration
	want     int
}

func (s scene) play(b *testing.B, limit middleware) {
	h, w := limit(OK), newSink()
	for _, r := range s.requests { // every key exists, and in a flood is used up
		w.serve(h, r)
	}
	drive(b, h, s.requests, s.callers, s.want)
}

const (
	admitted = http.StatusOK
	refused  = http.StatusTooManyRequests
	day      = 24 * time.Hour
)

func BenchmarkRateLimitMemory(b *testing.B) {
	many, cores := clients(10_000, ipv4), runtime.GOMAXPROCS(0)
	for _, s := range []scene{
		{"admit", many, 1, 1_000_000, time.Minute, admitted},
		{"admit-parallel", many, cores, 1_000_000, time.Minute, admitted},
		{"admit-ipv6", clients(10_000, ipv6), 1, 1_000_000, time.Minute, admitted},
		{"admit-zipf-daily-quota", zipf(many), 1, 100_000_000, 1000 * day, admitted},
		{"refuse", many, 1, 1, time.Minute, refused},
		{"refuse-parallel", many, cores, 1, time.Minute, refused},
	} {
		if s.want == admitted {
			b.Run(s.name+"/no-limiter", func(b *testing.B) { s.play(b, scupper.Chain()) })
		}
		for _, l := range memoryLimiters {
			b.Run(s.name+"/"+l.name, func(b *testing.B) { s.play(b, l.make(b, nil, s.count, s.per)) })
		}
	}
}

func BenchmarkRateLimitRedis(b *testing.B) {
	server, many := redistest.Start(b), clients(10_000, ipv4)
	for _, s := range []scene{
		{"64-callers", many, 64, 1000, time.Hour, admitted},
		{"lone-caller", many, 1, 1000, time.Hour, admitted},
		{"flood", many[:100], 64, 1, time.Minute, refused},
	} {
		for _, l := range redisLimiters {
			b.Run(s.name+"/"+l.name, func(b *testing.B) {
				server.Do("flushall")
				limit := l.make(b, server.Client(), s.count, s.per)
				server.Do("config", "resetstat")
				s.play(b, limit)
				if l.name == "scupper" && s.want == refused { // each key that reaches Redis is one read
					hits := server.Stat("stats", "keyspace_hits:")
					b.ReportMetric(100*float64(hits)/float64(b.N), "%-to-redis")
				}
			})
		}
	}
}

// Each address is garbage after its request, as on a server.
func BenchmarkRateLimitFootprint(b *testing.B) {
	measure := func(b *testing.B, l rateLimiter, keys int) {
		for range b.N {
			r, w, before := clients(1, ipv4)[0], newSink(), liveHeap()
			h := l.make(b, nil, 10, day)(OK)
			for i := range keys {
				r.RemoteAddr = ipv4(i)
				if status := w.serve(h, r); status != admitted {
					b.Fatalf("a new key got %d", status)
				}
			}
			b.ReportMetric(float64(liveHeap()-before)/1e6, "MB")
			b.ReportMetric(0, "ns/op")
			runtime.KeepAlive(h)
		}
	}
	b.Run("10M-keys/scupper", func(b *testing.B) { measure(b, memoryLimiters[0], 10_000_000) })
	for _, l := range memoryLimiters {
		b.Run("1M-keys/"+l.name, func(b *testing.B) { measure(b, l, 1_000_000) })
	}
}
