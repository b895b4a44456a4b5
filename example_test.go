package scupper_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"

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
