package bench

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"runtime"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/metrics"
	"github.com/scupper-go/scupper/ratelimit"
	guards "github.com/scupper-go/scupper/stack"
	"github.com/scupper-go/scupper/stack/policy"
)

func stackOf(b *testing.B, text string) *guards.Stack {
	s := Must(guards.New(guards.Config{
		Policy: Must(policy.Parse("bench.yaml", []byte(text))), Logger: slog.New(slog.DiscardHandler),
		Metrics: Must(metrics.New(prometheus.NewRegistry(), metrics.Config{})),
	}))
	b.Cleanup(func() { _ = s.Close() })
	return s
}

// Each route has a limit, a timeout and a cap of its own. There are 10,000 buckets in every case.
func BenchmarkPolicyRoutes(b *testing.B) {
	for _, c := range []struct{ routes, used int }{{5, 5}, {500, 5}, {500, 500}} {
		mux, text := http.NewServeMux(), "clients: direct\nroutes:\n"
		for i := range c.routes {
			pattern := fmt.Sprintf("GET /route%03d", i)
			mux.Handle(pattern, OK)
			text += fmt.Sprintf("  %s: {limit: %v, timeout: 10s, concurrency: 200}\n", pattern, ample)
		}
		requests := clients(10_000, ipv4)
		for i, r := range requests {
			r.URL = &url.URL{Path: fmt.Sprintf("/route%03d", i%c.used)}
			r.RequestURI = r.URL.Path
		}
		name := fmt.Sprintf("%d-of-%d", c.used, c.routes)
		for _, h := range []struct {
			name string
			http.Handler
		}{{"mux", mux}, {"stack", Must(stackOf(b, text).Wrap(mux))}} {
			b.Run(name+"/"+h.name, func(b *testing.B) {
				warm(h.Handler, requests)
				drive(b, h.Handler, requests, 1, http.StatusOK)
			})
		}
	}
}

func warm(h http.Handler, requests []*http.Request) {
	w := newSink()
	for _, r := range requests {
		w.serve(h, r)
	}
}

// Every client has used up its limit.
func BenchmarkStackRefusal(b *testing.B) {
	for _, c := range []struct {
		name    string
		callers int
	}{{"serial", 1}, {"parallel", max(2, runtime.GOMAXPROCS(0))}} {
		b.Run(c.name, func(b *testing.B) {
			h, requests := newStack(true, nil, ratelimit.Limit{Count: 1, Per: time.Hour}).around(OK), clients(10_000, ipv4)
			warm(h, requests)
			drive(b, h, requests, c.callers, http.StatusTooManyRequests)
		})
	}
}

func BenchmarkStackTransport(b *testing.B) {
	answer := RoundTripper(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
	})
	for _, c := range []struct {
		name string
		http.RoundTripper
	}{
		{"bare", answer},
		{"defaults", stackOf(b, "{}").Transport(answer)},
		{"timeout-and-cap", stackOf(b, "hosts: {api.test: {timeout: 10s, concurrency: 200}}").Transport(answer)},
	} {
		b.Run(c.name, func(b *testing.B) {
			r := Must(http.NewRequest(http.MethodGet, "http://api.test/", nil))
			b.ReportAllocs()
			for b.Loop() {
				_ = Must(c.RoundTrip(r)).Body.Close()
			}
		})
	}
}
