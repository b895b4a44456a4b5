package echoadapter_test

import (
	"fmt"
	"log"
	"net/http/httptest"
	"time"

	"github.com/labstack/echo/v5"

	"github.com/scupper-go/scupper/adapter/echoadapter"
	"github.com/scupper-go/scupper/ratelimit"
)

func ExampleWrap() {
	e := echo.New()
	limiter, err := ratelimit.New(ratelimit.Config{
		Route: echoadapter.Route(e),
		Rules: []ratelimit.Rule{{Routes: []string{"GET /users/:id"}, Limit: ratelimit.Limit{Count: 1, Per: time.Minute}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	e.Use(echoadapter.Wrap(e, limiter.Handler))
	e.GET("/users/:id", func(*echo.Context) error { return echo.ErrNotFound })

	for _, path := range []string{"/users/1", "/users/2"} {
		w := httptest.NewRecorder()
		e.ServeHTTP(w, httptest.NewRequest("GET", path, nil))
		fmt.Println(w.Code)
	}
	// Output:
	// 404
	// 429
}
