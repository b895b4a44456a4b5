package bench

import (
	"context"
	"net/http"
	"testing"

	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
	chi "github.com/go-chi/chi/v5/middleware"
	"github.com/hashicorp/go-retryablehttp"
	"github.com/sony/gobreaker/v2"

	"github.com/scupper-go/scupper/breaker"
	"github.com/scupper-go/scupper/bulkhead"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/retry"
)

func BenchmarkBreakerHandler(b *testing.B) {
	compare(b, clients(1, ipv4),
		contender{"scupper", func() http.Handler { return Must(breaker.New(breaker.Config{})).Handler(OK) }},
		contender{"failsafe-go", func() http.Handler {
			return failsafehttp.NewHandler(OK, circuitbreaker.NewWithDefaults[*http.Response]())
		}})
}

func BenchmarkBreakerDecision(b *testing.B) {
	b.Run("scupper", func(b *testing.B) {
		circuit, ctx := Must(breaker.New(breaker.Config{})), context.Background()
		for b.Loop() {
			permit, err := circuit.Acquire(ctx, "")
			if permit.Done(nil); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("gobreaker", func(b *testing.B) { // Execute is the faster of its two forms
		circuit := gobreaker.NewCircuitBreaker[struct{}](gobreaker.Settings{})
		for b.Loop() {
			if _, err := circuit.Execute(func() (struct{}, error) { return struct{}{}, nil }); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkBulkheadHandler(b *testing.B) {
	compare(b, clients(1, ipv4),
		contender{"scupper", func() http.Handler { return Must(bulkhead.New(bulkhead.Config{MaxConcurrent: 100})).Handler(OK) }},
		contender{"chi", func() http.Handler { return chi.Throttle(100)(OK) }})
}

func retryable(next http.RoundTripper) *retryablehttp.Client {
	client := retryablehttp.NewClient()
	client.Logger, client.HTTPClient.Transport, client.RetryMax = nil, next, 2
	client.ErrorHandler = retryablehttp.PassthroughErrorHandler
	return client
}

// The added cost is a contender's time less that of no-retries. retryablehttp has an
// http.Client inside, so its RoundTripper is also called with none outside.
func BenchmarkRetryFirstTry(b *testing.B) {
	response := &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}
	stub := RoundTripper(func(*http.Request) (*http.Response, error) { return response, nil })
	request := Must(http.NewRequest(http.MethodGet, "http://api.example.test/items", nil))
	for _, c := range []struct {
		name string
		do   func(*http.Request) (*http.Response, error)
	}{
		{"no-retries", (&http.Client{Transport: stub}).Do},
		{"scupper", (&http.Client{Transport: Must(retry.New(retry.Config{})).Transport(stub)}).Do},
		{"retryablehttp-StandardClient", retryable(stub).StandardClient().Do},
		{"retryablehttp-RoundTripper", (&retryablehttp.RoundTripper{Client: retryable(stub)}).RoundTrip},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				Must(c.do(request))
			}
		})
	}
}
