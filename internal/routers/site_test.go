package routers

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/scupper-go/scupper/breaker"
	"github.com/scupper-go/scupper/bulkhead"
	"github.com/scupper-go/scupper/degrade"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/metrics"
	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/shed"
)

const (
	item     = "/api/items/7"
	quota    = 6 // requests that the route admits
	failures = 3 // that open the breaker
)

// site is a guarded router on loopback.
type site struct {
	*testing.T
	router
	place  place
	major  int // the HTTP version
	budget time.Duration

	server   *httptest.Server
	registry *prometheus.Registry
}

// everywhere runs a test on each router, place and HTTP version.
func everywhere(t *testing.T, test func(*site)) {
	for _, r := range routers {
		for _, p := range r.places {
			for _, major := range []int{1, 2} {
				t.Run(fmt.Sprintf("%s/%s/HTTP%d", r.name, p, major), func(t *testing.T) {
					test(&site{T: t, router: r, place: p, major: major, budget: time.Minute, registry: prometheus.NewRegistry()})
				})
			}
		}
	}
}

func (s *site) stack(route keyfunc.Func) []middleware {
	ladder := Must(degrade.New(degrade.Config{}))
	return []middleware{
		Must(metrics.New(s.registry, metrics.Config{Route: route})).Handler,
		Must(shed.NewDeadlines(shed.DeadlinesConfig{Route: route, Routes: map[string]time.Duration{s.pattern: s.budget}})).Handler,
		Must(shed.New(shed.Config{Route: route})).Handler,
		Must(ratelimit.New(ratelimit.Config{Route: route, Rules: []ratelimit.Rule{
			{Routes: []string{s.pattern}, Limit: ratelimit.Limit{Count: quota, Per: time.Hour}},
		}})).Handler,
		ladder.Handler,
		ladder.Shared().Handler,
		Must(breaker.New(breaker.Config{Failures: failures, OpenFor: time.Hour, SlowCall: time.Hour})).Handler,
		Must(bulkhead.New(bulkhead.Config{MaxConcurrent: 1})).Handler,
	}
}

func (s *site) start(h http.HandlerFunc) {
	s.server = httptest.NewUnstartedServer(s.build(s.place, s.stack, h))
	s.server.EnableHTTP2 = s.major == 2
	s.server.StartTLS()
	s.Cleanup(s.server.Close)
}

func (s *site) open(path string) *http.Response {
	s.Helper()
	response, err := s.server.Client().Do(Must(http.NewRequestWithContext(s.Context(), "GET", s.server.URL+path, nil)))
	if err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() { _ = response.Body.Close() })
	Equal(s, "HTTP version", response.ProtoMajor, s.major)
	return response
}

// answers checks a response's status, and that its body contains text.
func (s *site) answers(path string, status int, text string) http.Header {
	s.Helper()
	response := s.open(path)
	if body := string(Must(io.ReadAll(response.Body))); response.StatusCode != status || !strings.Contains(body, text) {
		s.Errorf("%s gave %d %q, want %d with %q", path, response.StatusCode, body, status, text)
	}
	return response.Header
}

// counted waits until the metrics have so many requests for a route.
func (s *site) counted(route string, status int, refused bool, n int) {
	s.Helper()
	line := fmt.Sprintf("scupper_http_requests_total{code=\"%d\",method=\"GET\",refused=\"%t\",route=%q} %d\n", status, refused, route, n)
	scrape := promhttp.HandlerFor(s.registry, promhttp.HandlerOpts{})
	Eventually(s, line, func() bool { return strings.Contains(Serve(scrape, Request("GET /")).Body.String(), line) })
}
