package scupper_test

import (
	"bytes"
	"log/slog"
	"net/http"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/breaker"
	"github.com/scupper-go/scupper/bulkhead"
	"github.com/scupper-go/scupper/degrade"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/metrics"
	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/shed"
)

var oneAnHour = ratelimit.Limit{Count: 1, Per: time.Hour}

func TestAdjacentGuardsAskEachFunctionOnceARequest(t *testing.T) {
	var keys, routes, skips int
	key := func(*http.Request) string { keys++; return "client" }
	route := func(*http.Request) string { routes++; return "GET /search" }
	measure := Must(metrics.New(prometheus.NewRegistry(), metrics.Config{Route: route}))
	options := scupper.Options{Observer: measure, Skip: func(*http.Request) bool { skips++; return false }}
	h := scupper.Chain(
		measure.Handler,
		Must(shed.NewDrainer(shed.DrainerConfig{Options: options})).Handler,
		Must(shed.NewDeadlines(shed.DeadlinesConfig{Options: options, Route: route, Routes: map[string]time.Duration{"/search": time.Minute}})).Handler,
		Must(shed.New(shed.Config{Options: options, Key: key, Route: route})).Handler,
		Must(ratelimit.New(ratelimit.Config{Options: options, Route: route, Rules: []ratelimit.Rule{
			{Name: "all", Key: key, Limit: ratelimit.Limit{Count: 2, Per: time.Hour}},
			{Name: "search", Key: key, Limit: ratelimit.Limit{Count: 2, Per: time.Hour}, Routes: []string{"/search"}},
		}})).Handler,
		Must(degrade.New(degrade.Config{Options: options})).Handler,
		Must(breaker.New(breaker.Config{Options: options})).Handler,
		Must(bulkhead.New(bulkhead.Config{Options: options, Key: key})).Handler,
	)(OK)
	Serve(h, Request("GET /search")) // at which the guards check their routes
	for _, status := range []int{http.StatusOK, http.StatusTooManyRequests} {
		keys, routes, skips = 0, 0, 0
		Equal(t, "status", Serve(h, Request("GET /search")).Code, status)
		Equal(t, "calls of Key, Route and Skip", [3]int{keys, routes, skips}, [3]int{1, 1, 1})
	}
}

func TestAKeyIsReadAgainAfterOtherMiddleware(t *testing.T) {
	user := keyfunc.Header("X-User")
	authenticate := func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.Header.Set("X-User", "verified")
			next.ServeHTTP(w, r)
		})
	}
	limiter := Must(ratelimit.New(ratelimit.Config{Rules: []ratelimit.Rule{{Key: user, Limit: oneAnHour}}}))
	h := scupper.Chain(Must(shed.New(shed.Config{Key: user})).Handler, authenticate, limiter.Handler)(OK)
	Equal(t, "first", Serve(h, Request("GET /", "X-User", "made up")).Code, http.StatusOK)
	Equal(t, "second", Serve(h, Request("GET /", "X-User", "made up again")).Code, http.StatusTooManyRequests)
}

func TestMetricsDoNotChangeHowTheShedderTellsRequestsApart(t *testing.T) {
	measure := Must(metrics.New(prometheus.NewRegistry(), metrics.Config{Route: func(*http.Request) string { return "GET /{page}" }}))
	for _, outer := range []func(http.Handler) http.Handler{scupper.Chain(), measure.Handler} {
		shedder := Must(shed.New(shed.Config{}))
		h := outer(shedder.Handler(OK))
		Serve(h, Request("GET /search"))
		Serve(h, Request("GET /about"))
		Equal(t, "kinds", len(shedder.Stats().Kinds), 2)
	}
}

// spy is a program's own observer, which embeds one of ours.
type spy struct {
	*metrics.Metrics
	events int
}

func (s *spy) Observe(scupper.Event) { s.events++ }

func TestAnObserverThatEmbedsOursStillSeesAdmissions(t *testing.T) {
	s := &spy{Metrics: Must(metrics.New(prometheus.NewRegistry(), metrics.Config{}))}
	for _, observer := range []scupper.Observer{s, scupper.Observers(scupper.LogObserver(nil), s)} {
		Serve(Must(shed.New(shed.Config{Options: scupper.Options{Observer: observer}})).Handler(OK), Request("GET /"))
	}
	Equal(t, "events", s.events, 2)
}

func TestAGuardWithNoKeyDoesNotWarnOfAProxyThatAnotherBelieves(t *testing.T) {
	var logged bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&logged, nil)))
	ip := Must(keyfunc.ClientIP(keyfunc.Proxies{Header: "X-Real-IP", Hops: 1}))
	h := scupper.Chain(Must(shed.NewDeadlines(shed.DeadlinesConfig{Default: time.Minute})).Handler, Must(shed.New(shed.Config{Key: ip})).Handler)(OK)
	r := Request("GET /", "X-Real-IP", "203.0.113.9")
	r.RemoteAddr = "10.0.0.1:1234"
	Serve(h, r)
	Equal(t, "log", logged.String(), "")
}
