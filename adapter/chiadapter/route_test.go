package chiadapter_test

import (
	"net/http"
	"testing"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"

	"github.com/scupper-go/scupper/adapter/chiadapter"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
)

// shop notes the route in a header at every depth.
func shop(first ...func(http.Handler) http.Handler) (inside, outside http.Handler) {
	router := chi.NewRouter()
	route := chiadapter.Route(router)
	note := func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Add("Route", route(r))
			next.ServeHTTP(w, r)
		})
	}
	echo := func(w http.ResponseWriter, r *http.Request) { w.Header().Set("ID", chi.URLParam(r, "id")) }
	router.Use(append(first, note)...)
	router.With(note).Get("/", echo)
	router.With(note).Get("/files/*", echo)
	router.With(note).Mount("/plain", OK)
	router.With(note).Route("/api", func(api chi.Router) {
		api.Use(note)
		api.With(note).Get("/", echo)
		api.With(note).Route("/{tenant}/users", func(users chi.Router) {
			users.Use(note)
			users.With(note).Get("/{id}", echo)
		})
	})
	return router, note(router)
}

func routesAre(t *testing.T, h http.Handler, line, want string, depths int) {
	t.Helper()
	routes := Serve(h, Request(line)).Header().Values("Route")
	Equal(t, line+": depths", len(routes), depths)
	for _, route := range routes {
		Equal(t, line, route, want)
	}
}

func TestRouteIsTheSameAtEveryDepth(t *testing.T) {
	_, h := shop()
	routesAre(t, h, "GET /", "/", 3)
	routesAre(t, h, "GET /files/a/b", "/files/*", 3)
	routesAre(t, h, "GET /plain/a", "/plain/*", 3)
	routesAre(t, h, "GET /api", "/api", 5)
	routesAre(t, h, "GET /api/", "/api", 5)
	routesAre(t, h, "GET /api/acme/users/7", "/api/{tenant}/users/{id}", 7)
	routesAre(t, h, "GET /api/acme/users/a%2Fb", "/api/{tenant}/users/{id}", 7)
	routesAre(t, h, "GET /nowhere", keyfunc.Unmatched, 2)
	routesAre(t, h, "GET /api/nowhere", keyfunc.Unmatched, 4)
	routesAre(t, h, "PUT /api/acme/users/7", keyfunc.Unmatched, 6)
	routesAre(t, h, "BREW /", keyfunc.Unmatched, 2)
}

func TestRouteFollowsARewrittenPathOrMethod(t *testing.T) {
	h, _ := shop(middleware.CleanPath, middleware.GetHead)
	routesAre(t, h, "GET /api//acme/users/7/", "/api/{tenant}/users/{id}", 6)
	routesAre(t, h, "HEAD /api/acme/users/7", "/api/{tenant}/users/{id}", 6)
}

func TestRouteLeavesParametersAlone(t *testing.T) {
	_, h := shop()
	Equal(t, "id", Serve(h, Request("GET /api/acme/users/7")).Header().Get("ID"), "7")
}

func TestRouteNeedsARouter(t *testing.T) {
	Equal(t, "panics", Panics(func() { chiadapter.Route(nil) }), true)
}
