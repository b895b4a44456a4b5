package bench

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"runtime"
	"sync/atomic"
	"testing"
)

type middleware = func(http.Handler) http.Handler

// sink is a ResponseWriter that costs as little as one can, so that what is
// measured is the middleware. Each goroutine reuses one.
type sink struct {
	header http.Header
	status int
	_      [64]byte
}

func (s *sink) Header() http.Header               { return s.header }
func (s *sink) WriteHeader(status int)            { s.status = status }
func (s *sink) Write(p []byte) (int, error)       { return len(p), nil }
func (s *sink) WriteString(t string) (int, error) { return len(t), nil }

func (s *sink) serve(h http.Handler, r *http.Request) int {
	clear(s.header)
	s.status = http.StatusOK
	h.ServeHTTP(s, r)
	return s.status
}

func newSink() *sink { return &sink{header: http.Header{}} }

func ipv4(i int) string {
	return fmt.Sprintf("%d.%d.%d.%d:50000", 1+i*7%223, byte(i>>16), byte(i>>8), byte(i))
}
func ipv6(i int) string { return fmt.Sprintf("[2001:db8:%x:%x::1]:50000", i>>16, uint16(i)) }

// clients returns one request from each of n addresses, which nothing dials.
func clients(n int, address func(int) string) []*http.Request {
	requests := make([]*http.Request, n)
	template := httptest.NewRequest(http.MethodGet, "/", nil)
	template.Header = http.Header{"User-Agent": {"bench"}, "Accept": {"*/*"}, "Accept-Encoding": {"gzip"}}
	for i := range requests {
		requests[i] = template.WithContext(template.Context())
		requests[i].RemoteAddr = address(i)
	}
	return requests
}

// zipf returns a long sequence of the requests in which a few make up most.
func zipf(requests []*http.Request) []*http.Request {
	ranks := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 1, uint64(len(requests)-1))
	sequence := make([]*http.Request, 1<<17)
	for i := range sequence {
		sequence[i] = requests[ranks.Uint64()]
	}
	return sequence
}

// drive sends the requests in turn from the given number of goroutines. The
// benchmark fails if more than 1% get a status other than want.
func drive(b *testing.B, h http.Handler, requests []*http.Request, callers, want int) {
	var others, started atomic.Int64
	run := func(more func() bool) {
		w, i, wrong := newSink(), int(started.Add(1))*len(requests)/callers, int64(0)
		for more() {
			if i++; i >= len(requests) {
				i = 0
			}
			if w.serve(h, requests[i]) != want {
				wrong++
			}
		}
		others.Add(wrong)
	}
	b.ReportAllocs()
	b.ResetTimer()
	if callers == 1 {
		left := b.N
		run(func() bool { left--; return left >= 0 })
	} else {
		b.SetParallelism(max(1, callers/runtime.GOMAXPROCS(0)))
		b.RunParallel(func(pb *testing.PB) { run(pb.Next) })
	}
	b.StopTimer()
	if others.Load()*100 > int64(b.N) {
		b.Fatalf("%d of %d requests did not get %d", others.Load(), b.N, want)
	}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
