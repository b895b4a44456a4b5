package scupper_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/scupper-go/scupper"
)

func ExampleChain() {
	announce := func(name string) func(http.Handler) http.Handler {
		return func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				fmt.Println(name)
				next.ServeHTTP(w, r)
			})
		}
	}
	handler := scupper.Chain(announce("outer"), announce("inner"))(http.NotFoundHandler())
	handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest("GET", "/", nil))
	// Output:
	// outer
	// inner
}

func ExampleWriteError() {
	// What a guard on an outgoing call returns.
	err := fmt.Errorf("fetching prices: %w", &scupper.Rejection{Reason: scupper.ReasonBreakerOpen, RetryAfter: 5 * time.Second})

	w := httptest.NewRecorder()
	scupper.WriteError(w, httptest.NewRequest("GET", "/prices", nil), err)
	fmt.Println(w.Code, w.Header().Get("Retry-After"))
	// Output: 503 5
}
