package ginadapter_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/scupper-go/scupper/adapter/ginadapter"
)

func init() { gin.SetMode(gin.TestMode) }

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

// answer returns the status and body that h gives for a path.
func answer(h http.Handler, path string) string {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest("GET", path, nil))
	return strings.TrimSpace(fmt.Sprint(w.Code, " ", w.Body))
}

func engineWith(handlers ...gin.HandlerFunc) *gin.Engine {
	engine := gin.New()
	engine.GET("/", handlers...)
	return engine
}

func around(f func(next http.Handler, w http.ResponseWriter, r *http.Request)) gin.HandlerFunc {
	return ginadapter.Wrap(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { f(next, w, r) })
	})
}

type spy struct {
	http.ResponseWriter
	status int
}

func (s *spy) WriteHeader(status int) {
	s.status = status
	s.ResponseWriter.WriteHeader(status)
}

func (s *spy) watch(next http.Handler, w http.ResponseWriter, r *http.Request) {
	s.ResponseWriter = w
	next.ServeHTTP(s, r)
}

func TestStatusReachesTheMiddlewareAndTheClient(t *testing.T) {
	for name, c := range map[string]struct {
		handler gin.HandlerFunc
		path    string
		seen    int
		want    string
	}{
		"nothing":     {func(*gin.Context) {}, "/", 0, "200"},
		"status only": {func(c *gin.Context) { c.Status(500) }, "/", 500, "500"},
		"last wins":   {func(c *gin.Context) { c.Status(500); c.String(201, "made") }, "/", 201, "201 made"},
		"too late":    {func(c *gin.Context) { c.String(201, "made"); c.Status(500) }, "/", 201, "201 made"},
		"no route":    {func(*gin.Context) {}, "/none", 404, "404 404 page not found"},
		"bare 404":    {func(c *gin.Context) { c.AbortWithStatus(404) }, "/none", 404, "404"},
	} {
		var outer, inner spy
		engine := gin.New()
		engine.Use(around(outer.watch), around(inner.watch), c.handler).GET("/")
		equal(t, name, answer(engine, c.path), c.want)
		equal(t, name+": statuses seen", [2]int{outer.status, inner.status}, [2]int{c.seen, c.seen})
	}
}

func TestRefusalAbortsTheChain(t *testing.T) {
	refuse := around(func(_ http.Handler, w http.ResponseWriter, _ *http.Request) { w.WriteHeader(429) })
	equal(t, "answer", answer(engineWith(refuse, func(c *gin.Context) { c.String(200, "ran") }), "/"), "429")
}

func TestRequestAndWriterAreReplacedAndRestored(t *testing.T) {
	type key struct{}
	equal(t, "answer", answer(engineWith(
		func(c *gin.Context) {
			w, r := c.Writer, c.Request
			c.Next()
			equal(t, "restored", c.Writer == w && c.Request == r, true)
			equal(t, "size outside", c.Writer.Size(), 4)
		},
		around(func(next http.Handler, w http.ResponseWriter, r *http.Request) {
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), key{}, "gold")))
		}),
		func(c *gin.Context) {
			equal(t, "written at first", c.Writer.Written(), false)
			c.String(202, "%v", c.Request.Context().Value(key{}))
			equal(t, "status and size", [2]int{c.Writer.Status(), c.Writer.Size()}, [2]int{202, 4})
		},
	), "/"), "202 gold")
}

func TestPanicReachesRecovery(t *testing.T) {
	engine := engineWith(gin.RecoveryWithWriter(io.Discard), around(new(spy).watch), func(*gin.Context) { panic("broken") })
	equal(t, "answer", answer(engine, "/"), "500")
}

func TestRecoveredPanicAbortsTheChain(t *testing.T) {
	rescue := around(func(next http.Handler, w http.ResponseWriter, r *http.Request) {
		defer func() { http.Error(w, fmt.Sprint(recover()), 500) }()
		next.ServeHTTP(w, r)
	})
	engine := engineWith(rescue, func(*gin.Context) { panic("broken") }, func(c *gin.Context) { c.String(200, "ran") })
	equal(t, "answer", answer(engine, "/"), "500 broken")
}

func TestAbandonedHandlerIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		timeout := ginadapter.Wrap(func(next http.Handler) http.Handler { return http.TimeoutHandler(next, time.Second, "late") })
		ended := false
		engine := engineWith(timeout, func(c *gin.Context) {
			<-c.Request.Context().Done()
			for range 100 { // lets the middleware answer; a sleep would stall the bubble's clock
				runtime.Gosched()
			}
			ended = true
		})
		answer(engine, "/")
		equal(t, "ended", ended, true)
	})
}

func TestRouteIsTheSameInsideAndOutside(t *testing.T) {
	engine := gin.New()
	engine.UseRawPath = true
	route, inside := ginadapter.Route(engine), ""
	engine.Use(ginadapter.Wrap(), func(c *gin.Context) { inside = route(c.Request) })
	engine.Group("/api").GET("/users/:id")
	engine.GET("/files/*name")
	for path, want := range map[string]string{
		"/api/users/7": "/api/users/:id", "/api/users/a%2Fb": "/api/users/:id", "/files/a/b": "/files/*name", "/none": "unmatched",
	} {
		equal(t, path+" outside", route(httptest.NewRequest("GET", path, nil)), want)
		answer(engine, path)
		equal(t, path+" inside", inside, want)
	}
}
