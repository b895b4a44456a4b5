// Command install is a user's program, which .ci/install-check builds outside the checkout.
package main

import (
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/scupper-go/scupper/stack"
	"github.com/scupper-go/scupper/stack/policy"
)

func main() {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /users/{id}", func(http.ResponseWriter, *http.Request) {})
	limits, err := policy.Parse("policy", []byte("clients: direct\nroutes:\n  /users/{id}: {limit: 1/h}"))
	if err != nil {
		log.Fatal(err)
	}
	guards, err := stack.New(stack.Config{Policy: limits})
	if err != nil {
		log.Fatal(err)
	}
	handler, err := guards.Wrap(mux)
	if err != nil {
		log.Fatal(err)
	}

	for _, want := range []int{200, 429} {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest("GET", "/users/7", nil))
		if w.Code != want {
			log.Fatalf("status is %d, want %d", w.Code, want)
		}
	}
}
