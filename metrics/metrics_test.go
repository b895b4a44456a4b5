package metrics_test

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/guard"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/metrics"
	"github.com/scupper-go/scupper/ratelimit"
)

// start returns metrics, and a function that scrapes them.
func start(t *testing.T, config metrics.Config) (*metrics.Metrics, func() string) {
	registry := prometheus.NewPedanticRegistry()
	return Must(metrics.New(registry, config)), func() string {
		w := Serve(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), Request("GET /metrics"))
		Equal(t, "status of the scrape", w.Code, 200)
		return w.Body.String()
	}
}

func hasLines(t *testing.T, scrape string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !strings.Contains(scrape, "\nscupper_"+line+"\n") {
			t.Errorf("no line %s in\n%s", line, scrape)
		}
	}
}

func TestEvents(t *testing.T) {
	m, scrape := start(t, metrics.Config{})
	for _, e := range []scupper.Event{
		{Kind: scupper.EventAdmitted, Guard: "api", Rule: "ip", Key: "a"},
		{Kind: scupper.EventAdmitted, Guard: "api", Rule: "ip", Key: "b"},
		{Kind: scupper.EventRefused, Guard: "api", Rule: "ip", Reason: scupper.ReasonRateLimited},
		{Kind: scupper.EventShadowRefused, Guard: "api", Rule: "ip", Reason: scupper.ReasonRateLimited},
		{Kind: scupper.EventStoreCall, Guard: "redis", Duration: 2 * time.Millisecond},
		{Kind: scupper.EventServedStale, Guard: "degrade", Rule: "error"},
		{Kind: scupper.EventStoreCall, Guard: "redis", Err: errors.New("down")},
		{Kind: scupper.EventStateChanged, Guard: "api", From: scupper.StateNormal, To: scupper.StateFallback},
	} {
		m.Observe(e)
	}
	hasLines(t, scrape(),
		`decisions_total{guard="api",outcome="admitted",reason="",rule="ip"} 2`,
		`decisions_total{guard="api",outcome="refused",reason="rate_limited",rule="ip"} 1`,
		`decisions_total{guard="api",outcome="shadow_refused",reason="rate_limited",rule="ip"} 1`,
		`store_duration_seconds_sum{store="redis"} 0.002`, `store_errors_total{store="redis"} 1`,
		`stale_responses_total{cause="error",guard="degrade"} 1`, `state{guard="api",state="fallback"} 1`)
	m.Observe(scupper.Event{Kind: scupper.EventStateChanged, Guard: "api", From: scupper.StateFallback, To: scupper.StateNormal})
	hasLines(t, scrape(), `state{guard="api",state="fallback"} 0`, `state_changes_total{guard="api",state="fallback"} 1`)
}

func TestAdmissionsAreCountedThroughJoinedObservers(t *testing.T) {
	m, scrape := start(t, metrics.Config{})
	options := scupper.Options{Observer: scupper.Observers(scupper.LogObserver(nil), m)}
	limiter := Must(ratelimit.New(ratelimit.Config{Name: "api", Options: options, Rules: []ratelimit.Rule{{Name: "ip", Limit: ratelimit.Limit{Count: 9, Per: time.Hour}}}}))
	for range 3 {
		Serve(limiter.Handler(OK), Request("GET /"))
	}
	hasLines(t, scrape(), `decisions_total{guard="api",outcome="admitted",reason="",rule="ip"} 3`)
}

func TestRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mux := http.NewServeMux()
		m, scrape := start(t, metrics.Config{Route: keyfunc.Route(mux)})
		mux.HandleFunc("/slow/{id}", func(http.ResponseWriter, *http.Request) {
			hasLines(t, scrape(), `http_requests_in_flight{route="/slow/{id}"} 1`)
			time.Sleep(2 * time.Second)
		})
		mux.HandleFunc("/stream", func(w http.ResponseWriter, _ *http.Request) { w.(http.Flusher).Flush() })
		mux.HandleFunc("/refused", func(w http.ResponseWriter, r *http.Request) { scupper.WriteError(w, r, &scupper.Rejection{}) })
		mux.HandleFunc("/panic", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
		mux.HandleFunc("/late", func(w http.ResponseWriter, _ *http.Request) { guard.Facts(scupper.RecordOf(w)).Late = true })
		h := m.Handler(mux)
		for _, line := range []string{"GET /slow/1", "GET /late", "GET /stream", "POST /refused"} {
			Serve(h, Request(line))
		}
		func() {
			defer func() { Equal[any](t, "panic", recover(), http.ErrAbortHandler) }()
			Serve(h, Request("GET /panic"))
		}()
		hasLines(t, scrape(),
			`http_requests_total{code="200",method="GET",refused="false",route="/slow/{id}"} 1`,
			`http_requests_total{code="503",method="POST",refused="true",route="/refused"} 1`,
			`http_requests_total{code="500",method="GET",refused="false",route="/panic"} 1`,
			`http_request_duration_seconds_sum{route="/slow/{id}"} 2`, `http_request_duration_seconds_count{route="/stream"} 0`,
			`http_requests_in_flight{route="/panic"} 0`, `http_goodput_total{route="/slow/{id}"} 1`, `http_goodput_total{route="/late"} 0`)
	})
}

func TestSeriesStayConstantWhateverClientsSend(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("/items/{id}/", OK)
	for _, route := range []keyfunc.Func{nil, keyfunc.Route(mux)} {
		m, scrape := start(t, metrics.Config{Route: route})
		h, lines := m.Handler(mux), 0
		for i := range 2500 {
			id := strconv.Itoa(i)
			for _, line := range []string{"GET /%c0" + id, "M" + id + " /items/1/", "CONNECT /items/" + id, "GET http://h" + id + "/items/" + id + "/"} {
				Serve(h, Request(line))
			}
			m.Observe(scupper.Event{Kind: scupper.EventRefused, Guard: "api", Key: id, Route: id})
			if i == 0 {
				lines = strings.Count(scrape(), "\n")
			}
		}
		Equal(t, "lines", strings.Count(scrape(), "\n"), lines)
		hasLines(t, scrape(), `http_requests_total{code="200",method="GET",refused="false",route="/items/{id}/"} 2500`)
	}
}

func TestRouteFunctionThatReturnsThePathIsCapped(t *testing.T) {
	m, scrape := start(t, metrics.Config{Route: func(r *http.Request) string { return r.URL.Path }, Buckets: []float64{1}})
	h := m.Handler(OK)
	for i := range 2100 {
		Serve(h, Request("GET /%c0"+strconv.Itoa(i)))
	}
	hasLines(t, scrape(), `http_requests_total{code="200",method="GET",refused="false",route="other"} 100`)
}

func TestBadConfig(t *testing.T) {
	registry := prometheus.NewRegistry()
	_, err := metrics.New(registry, metrics.Config{Buckets: []float64{2, 1}})
	ErrorNames(t, err, "Config.Buckets[1]")
	Must(metrics.New(registry, metrics.Config{}))
	_, err = metrics.New(registry, metrics.Config{})
	ErrorNames(t, err, "duplicate")
}
