package route_test

import (
	"net/http"
	"strconv"
	"testing"

	"github.com/go-chi/chi/v5"

	"github.com/scupper-go/scupper/adapter/chiadapter"
	"github.com/scupper-go/scupper/internal/route"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
)

func TestCheck(t *testing.T) {
	mux, api, tree := http.NewServeMux(), http.NewServeMux(), chi.NewRouter()
	for i := range 20 { // a ServeMux keeps many siblings in a map
		mux.Handle("/page"+strconv.Itoa(i), OK)
	}
	mux.Handle("POST /login", OK)
	mux.Handle("/", OK)
	mux.Handle("/api/", api)
	api.Handle("GET /api/users/{id}", OK)
	tree.Post("/login", OK)
	tree.Handle("/", OK)
	tree.Route("/api", func(api chi.Router) { api.Get("/users/{id}", OK) })

	for _, router := range []keyfunc.Func{keyfunc.Route(mux), chiadapter.Route(tree)} {
		for _, pattern := range []string{"POST /login", "/login", "post  /login", "HEAD /api/users/:user", "PUT /", keyfunc.Unmatched} {
			Equal(t, pattern, route.Check(router, pattern), nil)
		}
		for pattern, nearest := range map[string]string{
			"POST /logn": "POST /login", "POST /login/": "POST /login", "GET /login": "POST /login", "POST /Login": "POST /login",
			"/api/*": "GET /api/users/{id}", "GET /api/users/7": "GET /api/users/{id}",
		} {
			ErrorNames(t, route.Check(router, pattern), "the nearest is "+strconv.Quote(nearest))
		}
	}
	ErrorNames(t, route.Check(keyfunc.Route(http.NewServeMux()), "/login"), "has none")
}

func TestAFunctionThatListsNoRoutesIsNotBlamed(t *testing.T) {
	inner := keyfunc.Route(http.NewServeMux())
	for name, router := range map[string]keyfunc.Func{
		"the path":  func(r *http.Request) string { return r.URL.Path },
		"unmatched": func(*http.Request) string { return keyfunc.Unmatched },
		"a panic":   func(r *http.Request) string { return r.TLS.ServerName },
		"renaming":  func(r *http.Request) string { return "/v1" + inner(r) },
	} {
		Equal(t, name, route.Check(router, "/v1/login"), nil)
	}
}

func TestEveryKindOfServeMuxPatternIsFound(t *testing.T) {
	mux, site, admin := http.NewServeMux(), http.NewServeMux(), http.NewServeMux()
	mux.Handle("site.test/", site)
	site.Handle("POST /admin/", admin)
	var patterns []string
	for on, list := range map[*http.ServeMux][]string{
		mux:   {"GET /{$}", "PUT api.test/users/{id}", "/files/{path...}", "PROPFIND /dav/", "GET\t/a%20b"},
		site:  {"GET site.test/{$}", "/posts/{slug}/{$}"},
		admin: {"/admin/{action}"},
	} {
		for _, pattern := range list {
			on.Handle(pattern, OK)
		}
		patterns = append(patterns, list...)
	}
	for _, pattern := range patterns {
		Equal(t, pattern, route.Check(keyfunc.Route(mux), pattern), nil)
	}
	ErrorNames(t, route.Check(keyfunc.Route(mux), "PUT /users/{id}"), "names no route")
}
