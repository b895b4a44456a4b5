package chiadapter_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/scupper-go/scupper/adapter/chiadapter"
	"github.com/scupper-go/scupper/ratelimit"
)

func ExampleRoute() {
	router := chi.NewRouter()
	limiter, err := ratelimit.New(ratelimit.Config{
		Route: chiadapter.Route(router),
		Rules: []ratelimit.Rule{{Routes: []string{"GET /api/users/{id}"}, Limit: ratelimit.Limit{Count: 1, Per: time.Minute}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	router.Use(limiter.Handler)
	router.Route("/api", func(api chi.Router) {
		api.Get("/users/{id}", func(http.ResponseWriter, *http.Request) {})
	})

	for _, path := range []string{"/api/users/1", "/api/users/2"} {
		w := httptest.NewRecorder()
		router.ServeHTTP(w, httptest.NewRequest("GET", path, nil))
		fmt.Println(w.Code)
	}
	// Output:
	// 200
	// 429
}
