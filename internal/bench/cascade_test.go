package bench

import (
	"context"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/breaker"
	"github.com/scupper-go/scupper/bulkhead"
	"github.com/scupper-go/scupper/internal/load"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/retry"
)

type wrapper = func(http.RoundTripper) http.RoundTripper

var retriers = map[string]wrapper{
	"scupper": func(next http.RoundTripper) http.RoundTripper { return Must(retry.New(retry.Config{})).Transport(next) },
	"retryablehttp": func(next http.RoundTripper) http.RoundTripper {
		client := retryable(next)
		client.RetryWaitMin = 100 * time.Millisecond // as scupper's, so that the run ends soon
		return &retryablehttp.RoundTripper{Client: client}
	},
}

const cascadeCalls = 5000

// callSteadily makes 1,000 calls a second, and returns how many succeeded.
func callSteadily(transport http.RoundTripper) float64 {
	var succeeded atomic.Int64
	Parallel(cascadeCalls, func(i int) {
		time.Sleep(time.Duration(i) * time.Millisecond)
		if call(context.Background(), transport, "http://next.test/") == http.StatusOK {
			succeeded.Add(1)
		}
	})
	return float64(succeeded.Load())
}

func call(ctx context.Context, transport http.RoundTripper, url string) int {
	response, err := transport.RoundTrip(Must(http.NewRequestWithContext(ctx, http.MethodGet, url, nil)))
	if err != nil {
		return http.StatusBadGateway
	}
	_ = response.Body.Close()
	return response.StatusCode
}

// The tiers call each other with no sockets, which could not carry the peer's storm.
func BenchmarkCascadeRetries(b *testing.B) {
	for _, name := range []string{"scupper", "retryablehttp"} {
		b.Run("dead-backend/"+name, func(b *testing.B) {
			var calls atomic.Int64
			transport := retriers[name](Direct(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				calls.Add(1)
				w.WriteHeader(http.StatusServiceUnavailable)
			})))
			for range 2 {
				next := transport
				transport = retriers[name](Direct(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					w.WriteHeader(call(r.Context(), next, "http://next.test/"))
				})))
			}
			callSteadily(transport)
			b.ReportMetric(float64(calls.Load())/cascadeCalls, "calls/original")
			b.ReportMetric(0, "ns/op")
		})
		b.Run("10%-failures/"+name, func(b *testing.B) {
			succeeded := callSteadily(retriers[name](Direct(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				if rand.N(10) == 0 {
					w.WriteHeader(http.StatusInternalServerError)
				}
			}))))
			b.ReportMetric(100*succeeded/cascadeCalls, "%-succeeded")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// A service with 50 workers has 12 routes, each calling a dependency of its own over
// a socket. After a second, one of them hangs.
func BenchmarkCascadeHang(b *testing.B) {
	const routes, hangsAt = 12, time.Second
	for _, name := range []string{"scupper", "unguarded"} {
		b.Run(name, func(b *testing.B) {
			began, ended := time.Now(), make(chan struct{})
			var urls []string
			for i := range routes {
				dependency := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
					if time.Sleep(5 * time.Millisecond); i == 0 && time.Since(began) > hangsAt {
						<-ended
					}
				}))
				defer dependency.Close()
				urls = append(urls, dependency.URL)
			}
			defer close(ended)

			var opened, goroutines atomic.Int64
			var transport http.RoundTripper = &http.Transport{MaxIdleConnsPerHost: 50}
			if name == "scupper" {
				circuit := Must(breaker.New(breaker.Config{Options: scupper.Options{Observer: scupper.ObserverFunc(func(e scupper.Event) {
					if e.To == breaker.StateOpen.String() {
						opened.CompareAndSwap(0, int64(time.Since(began)-hangsAt))
					}
				})}}))
				transport = retriers[name](circuit.Transport(Must(bulkhead.New(bulkhead.Config{MaxPerKey: 10})).Transport(transport)))
			}
			workers := make(chan struct{}, 50)
			service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				goroutines.Store(max(goroutines.Load(), int64(runtime.NumGoroutine())))
				select {
				case workers <- struct{}{}:
					defer func() { <-workers }()
					w.WriteHeader(call(context.WithoutCancel(r.Context()), transport, urls[Must(strconv.Atoi(r.URL.Path[1:]))]))
				case <-r.Context().Done():
				}
			}))
			b.Cleanup(service.Close) // after the hung calls have ended

			results := Must(load.Run(b.Context(), load.Plan{Addr: service.Listener.Addr().String(), Length: 5 * time.Second, Deadline: 500 * time.Millisecond, Groups: []load.Group{
				{Name: "hung", Rate: 200, Request: func(int) load.Request { return load.Request{Method: "GET", Path: "/0"} }},
				{Name: "others", Rate: 1100, Request: func(n int) load.Request { return load.Request{Method: "GET", Path: "/" + strconv.Itoa(1+n%(routes-1))} }},
			}}))
			b.ReportMetric(results["others"].Between(hangsAt, time.Hour).Percent(load.Sample.Served), "%-others-served")
			b.ReportMetric(float64(time.Duration(opened.Load()).Milliseconds()), "ms-to-open")
			b.ReportMetric(float64(goroutines.Load()), "goroutines")
			b.ReportMetric(0, "ns/op")
		})
	}
}
