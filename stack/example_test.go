package stack_test

import (
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"

	"github.com/scupper-go/scupper/stack"
	"github.com/scupper-go/scupper/stack/policy"
)

func Example() {
	limits, err := policy.Parse("scupper.yaml", []byte("{clients: direct, routes: {GET /search: {limit: 1/min}}}"))
	if err != nil {
		log.Fatal(err)
	}
	guards, err := stack.New(stack.Config{Policy: limits, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /search", func(http.ResponseWriter, *http.Request) {})
	handler, err := guards.Wrap(mux)
	if err != nil {
		log.Fatal(err)
	}
	defer guards.Close()

	for range 2 {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/search", nil))
		fmt.Println(w.Code)
	}
	// Output:
	// 200
	// 429
}
