package routers_test

import (
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/adapter/ginadapter"
	"github.com/scupper-go/scupper/breaker"
	"github.com/scupper-go/scupper/bulkhead"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/retry"
)

func printTwoUsers(h http.Handler) {
	for _, path := range []string{"/users/1", "/users/2"} {
		w := httptest.NewRecorder()
		h.ServeHTTP(w, httptest.NewRequest("GET", path, nil))
		fmt.Println(w.Code)
	}
}

func Example_serveMux() {
	mux := http.NewServeMux()
	limiter, err := ratelimit.New(ratelimit.Config{
		Route: keyfunc.Route(mux),
		Rules: []ratelimit.Rule{{Routes: []string{"GET /users/{id}"}, Limit: ratelimit.Limit{Count: 1, Per: time.Minute}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	mux.HandleFunc("GET /users/{id}", func(http.ResponseWriter, *http.Request) {})

	printTwoUsers(limiter.Handler(mux))
	// Output:
	// 200
	// 429
}

func Example_gin() {
	engine := gin.New()
	limiter, err := ratelimit.New(ratelimit.Config{
		Route: ginadapter.Route(engine),
		Rules: []ratelimit.Rule{{Routes: []string{"GET /users/:id"}, Limit: ratelimit.Limit{Count: 1, Per: time.Minute}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	engine.Use(ginadapter.Wrap(limiter.Handler))
	engine.GET("/users/:id", func(c *gin.Context) { c.String(http.StatusOK, "Ann") })

	printTwoUsers(engine)
	// Output:
	// 200
	// 429
}

func Example_client() {
	retrier, err1 := retry.New(retry.Config{})
	circuit, err2 := breaker.New(breaker.Config{Failures: 1, OpenFor: time.Hour})
	compartment, err3 := bulkhead.New(bulkhead.Config{MaxConcurrent: 8})
	if err := errors.Join(err1, err2, err3); err != nil {
		log.Fatal(err)
	}
	client := &http.Client{Transport: retrier.Transport(circuit.Transport(compartment.Transport(nil))), Timeout: time.Minute}

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusInternalServerError)
	}))
	defer server.Close()
	_, _ = client.Head(server.URL) // opens the circuit
	_, err := client.Head(server.URL)
	if rej, ok := errors.AsType[*scupper.Rejection](err); ok {
		fmt.Println(rej.Reason)
	}
	// Output: breaker_open
}
