package ginadapter_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/gin-gonic/gin"

	"github.com/scupper-go/scupper/adapter/ginadapter"
)

// Any net/http middleware can be wrapped. With guards it reads
// engine.Use(ginadapter.Wrap(shedder.Handler, limiter.Handler)).
func ExampleWrap() {
	engine := gin.New()
	route := ginadapter.Route(engine)
	engine.Use(ginadapter.Wrap(func(http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, route(r)+" is closed", http.StatusServiceUnavailable)
		})
	}))
	engine.GET("/users/:id", func(c *gin.Context) { c.String(http.StatusOK, "Ann") })

	w := httptest.NewRecorder()
	engine.ServeHTTP(w, httptest.NewRequest("GET", "/users/7", nil))
	fmt.Println(w.Code, w.Body)
	// Output: 503 /users/:id is closed
}
