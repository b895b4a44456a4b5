package echoadapter_test

import (
	"net/http"
	"testing"

	"github.com/labstack/echo/v5"
	"github.com/labstack/echo/v5/middleware"

	"github.com/scupper-go/scupper/adapter/echoadapter"
	"github.com/scupper-go/scupper/internal/route"
	. "github.com/scupper-go/scupper/internal/testkit"
)

func TestRouteIsTheSameEverywhere(t *testing.T) {
	e := echo.New()
	routeOf, seen := echoadapter.Route(e), []string(nil)
	note := func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			seen = append(seen, routeOf(r))
			next.ServeHTTP(w, r)
		})
	}
	e.Pre(echoadapter.Wrap(e, note), middleware.RemoveTrailingSlash())
	e.Use(echoadapter.Wrap(e, note))
	e.Group("/api", echoadapter.Wrap(e)).GET("/users/:id/name", failing(nil))
	e.Any("/files/*", failing(nil))
	e.POST("/login", failing(nil))
	for line, want := range map[string]string{
		"GET /api/users/7/name": "/api/users/:id/name", "GET /api/users/a%2Fb/name": "/api/users/:id/name",
		"PUT /files/a/b": "/files/*", "POST /login/": "/login",
		"GET /login": "unmatched", "GET /api/none": "unmatched", "GET /none": "unmatched", "GET /": "unmatched",
	} {
		seen = nil
		Serve(note(e), Request(line))
		Equal(t, line, [3]string(seen), [3]string{want, want, want})
	}
}

func TestRouteListsTheRoutes(t *testing.T) {
	e := echo.New()
	api := e.Group("/api", echoadapter.Wrap(e))
	api.GET("/users/:id", failing(nil))
	api.Any("/ping", failing(nil))
	check := route.Checker(echoadapter.Route(e))
	Equal(t, "a route", check("GET /api/users/{id}"), nil)
	Equal(t, "a route for any method", check("POST /api/ping"), nil)
	ErrorNames(t, check("GET /api/usrs/:id"), `"GET /api/users/:id"`)
	ErrorNames(t, check("/api/*"), "names no route")
}
