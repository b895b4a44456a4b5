package bench

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/labstack/echo/v5"

	"github.com/scupper-go/scupper/adapter/echoadapter"
	"github.com/scupper-go/scupper/internal/route"
)

// BenchmarkEchoAdapter times what it costs to run a net/http middleware in echo, and to find a route from outside.
func BenchmarkEchoAdapter(b *testing.B) {
	pass := func(next http.Handler) http.Handler { return next }
	for _, routes := range []int{10, 1000} {
		build := func(use func(*echo.Echo)) *echo.Echo {
			e := echo.New()
			use(e)
			for i := range routes {
				e.GET(fmt.Sprintf("/items%d/:id", i), func(*echo.Context) error { return nil })
			}
			return e
		}
		bare := build(func(*echo.Echo) {})
		ours := build(func(e *echo.Echo) { e.Use(echoadapter.Wrap(e, pass)) })
		theirs := build(func(e *echo.Echo) { e.Use(echo.WrapMiddleware(pass)) })
		routeOf := echoadapter.Route(ours)
		run := func(name string, serve http.HandlerFunc) {
			b.Run(fmt.Sprintf("routes=%d/%s", routes, name), func(b *testing.B) {
				w, r := httptest.NewRecorder(), httptest.NewRequest("GET", "/items7/1", nil)
				b.ReportAllocs()
				for b.Loop() {
					fresh := *r // WrapMiddleware leaves path values on a request
					serve(w, &fresh)
				}
			})
		}
		run("bare", bare.ServeHTTP)
		run("Wrap", ours.ServeHTTP)
		run("WrapMiddleware", theirs.ServeHTTP)
		run("Route", func(_ http.ResponseWriter, r *http.Request) { routeOf(r) })
	}
}

// BenchmarkRoutesFromPolicy times how a gateway finds a request's route.
func BenchmarkRoutesFromPolicy(b *testing.B) {
	for _, routes := range []int{10, 10000} {
		var patterns []string
		for i := range routes {
			patterns = append(patterns, fmt.Sprintf("GET /api/items%d/{id}", i))
		}
		matcher, r := route.NewMatcher(patterns), httptest.NewRequest("GET", "/api/items7/1", nil)
		b.Run(fmt.Sprint("routes=", routes), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				matcher.Route(r)
			}
		})
	}
}
