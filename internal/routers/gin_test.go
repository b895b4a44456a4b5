package routers

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/adapter/ginadapter"
	"github.com/scupper-go/scupper/degrade"
	. "github.com/scupper-go/scupper/internal/testkit"
)

func TestStaleResponseReplacesAbortWithStatus(t *testing.T) {
	engine, up := gin.New(), true
	engine.GET("/", ginadapter.Wrap(Must(degrade.New(degrade.Config{})).Shared().Handler), func(c *gin.Context) {
		if !up {
			c.AbortWithStatus(500)
			return
		}
		c.String(200, "kettle")
	})
	for _, up = range []bool{true, false} {
		w := Serve(engine, Request("GET /"))
		Equal(t, "status", w.Code, 200)
		Equal(t, "body", w.Body.String(), "kettle")
	}
}

// Context.Stream asserts that the writer has CloseNotify.
func TestGinStreamWorksInsideAndOutside(t *testing.T) {
	s := &site{router: router{pattern: "/"}, budget: time.Minute, registry: prometheus.NewRegistry()}
	guards := scupper.Chain(s.stack(func(*http.Request) string { return "/" })...)
	stream := func(c *gin.Context) {
		c.Stream(func(io.Writer) bool {
			c.SSEvent("", "one")
			return false
		})
	}
	inside, bare := gin.New(), gin.New()
	inside.GET("/", ginadapter.Wrap(guards), stream)
	bare.GET("/", stream)
	for _, h := range []http.Handler{inside, guards(bare)} {
		server := httptest.NewServer(h)
		Equal(t, "stream", string(Must(io.ReadAll(Must(server.Client().Get(server.URL)).Body))), "data:one\n\n")
		server.Close()
	}
}
