// Command install-gin is a user's program, which .ci/install-check builds outside the checkout.
package main

import (
	"log"
	"net/http/httptest"

	"github.com/gin-gonic/gin"

	"github.com/scupper-go/scupper/adapter/ginadapter"
	"github.com/scupper-go/scupper/stack"
	"github.com/scupper-go/scupper/stack/policy"
)

func main() {
	gin.SetMode(gin.ReleaseMode)
	engine := gin.New()
	engine.GET("/users/:id", func(*gin.Context) {})
	limits, err := policy.Parse("policy", []byte("clients: direct\nroutes:\n  /users/{id}: {limit: 1/h}"))
	if err != nil {
		log.Fatal(err)
	}
	guards, err := stack.New(stack.Config{Policy: limits, Route: ginadapter.Route(engine)})
	if err != nil {
		log.Fatal(err)
	}
	handler, err := guards.Wrap(engine)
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
