// Command install is a user's program, which .ci/install-check builds outside the checkout.
package main

import (
	"log"
	"net/http/httptest"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/scupper-go/scupper/adapter/ginadapter"
	"github.com/scupper-go/scupper/ratelimit"
)

func main() {
	gin.SetMode(gin.ReleaseMode)
	engine := gin.New()
	limiter, err := ratelimit.New(ratelimit.Config{
		Route: ginadapter.Route(engine),
		Rules: []ratelimit.Rule{{Routes: []string{"/users/:id"}, Limit: ratelimit.Limit{Count: 1, Per: time.Hour}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	engine.GET("/users/:id", ginadapter.Wrap(limiter.Handler))

	for _, want := range []int{200, 429} {
		w := httptest.NewRecorder()
		engine.ServeHTTP(w, httptest.NewRequest("GET", "/users/7", nil))
		if w.Code != want {
			log.Fatalf("status is %d, want %d", w.Code, want)
		}
	}
}
