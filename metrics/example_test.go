package metrics_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/metrics"
	"github.com/scupper-go/scupper/ratelimit"
)

func Example() {
	registry := prometheus.NewRegistry()
	measure, err := metrics.New(registry, metrics.Config{})
	if err != nil {
		log.Fatal(err)
	}
	limiter, err := ratelimit.New(ratelimit.Config{
		Name: "api", Options: scupper.Options{Observer: measure},
		Rules: []ratelimit.Rule{{Name: "ip", Limit: ratelimit.Limit{Count: 1, Per: time.Hour}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	handler := scupper.Chain(measure.Handler, limiter.Handler)(http.NotFoundHandler())
	for range 3 {
		handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest("GET", "/", nil))
	}

	scrape := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(scrape, httptest.NewRequest("GET", "/metrics", nil))
	for line := range strings.Lines(scrape.Body.String()) {
		if strings.HasPrefix(line, "scupper_decisions_total") {
			fmt.Print(line)
		}
	}
	// Output:
	// scupper_decisions_total{guard="api",outcome="admitted",reason="",rule="ip"} 1
	// scupper_decisions_total{guard="api",outcome="refused",reason="rate_limited",rule="ip"} 2
}
