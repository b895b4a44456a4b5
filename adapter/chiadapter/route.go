package chiadapter

import (
	"cmp"
	"net/http"
	"strings"
	"sync"

	"github.com/go-chi/chi/v5"

	"github.com/scupper-go/scupper/keyfunc"
)

// Route keys by the full pattern that router chooses for the request, such as
// "/api/users/{id}", or else [keyfunc.Unmatched]. The answer is the same outside
// the router, at its root, in a sub-router and on one route. As in chi's own
// RoutePattern, it has no trailing slash.
//
// Pass the outermost router. Routes may be added until the first request. Middleware
// that changes the path or method, such as CleanPath, must come before the guards.
func Route(router chi.Routes) keyfunc.Func {
	if router == nil {
		panic("chiadapter: Route needs a router")
	}
	root := sync.OnceValue(func() *mount { return newMount(router, "") })
	return func(r *http.Request) string {
		if lister, asked := r.Context().(interface{ ListRoutes(patterns []string) }); asked {
			lister.ListRoutes(patterns(router))
			return keyfunc.Unmatched
		}
		at, method, path := root(), r.Method, cmp.Or(r.URL.RawPath, r.URL.Path, "/")
		if routing := chi.RouteContext(r.Context()); routing != nil {
			for _, pattern := range routing.RoutePatterns {
				if at = at.inner[pattern]; at == nil { // not a sub-router, so routing has ended
					return cmp.Or(routing.RoutePattern(), "/")
				}
			}
			method, path = cmp.Or(routing.RouteMethod, method), remainder(routing, path)
		}
		return at.find(method, path)
	}
}

// patterns lists the routes, for a guard that checks its settings against them.
func patterns(router chi.Routes) (all []string) {
	_ = chi.Walk(router, func(method, route string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		all = append(all, method+" "+withoutTrailingSlash(route))
		return nil
	})
	return all
}

func withoutTrailingSlash(pattern string) string { return cmp.Or(strings.TrimRight(pattern, "/"), "/") }

// remainder returns the part of the path that is yet to be routed.
func remainder(routing *chi.Context, whole string) string {
	if len(routing.RoutePatterns) == 0 {
		return cmp.Or(routing.RoutePath, whole)
	}
	// A group's middleware runs after its mount has matched, but before chi has
	// moved the rest of the path from the wildcard to RoutePath.
	if rest := routing.URLParam("*"); rest != "" {
		return "/" + rest
	}
	return cmp.Or(routing.RoutePath, "/")
}

// mount is a router, with those mounted on it by their patterns.
type mount struct {
	router chi.Routes
	prefix string
	inner  map[string]*mount
}

func newMount(router chi.Routes, prefix string) *mount {
	m := &mount{router, prefix, map[string]*mount{}}
	for _, route := range router.Routes() {
		if route.SubRoutes != nil {
			m.inner[route.Pattern] = newMount(route.SubRoutes, prefix+strings.TrimSuffix(route.Pattern, "/*"))
		}
	}
	return m
}

// scratch holds contexts for Find, which would spoil the request's own.
var scratch = sync.Pool{New: func() any { return chi.NewRouteContext() }}

func (m *mount) find(method, path string) string {
	routing := scratch.Get().(*chi.Context)
	pattern := m.router.Find(routing, method, path)
	routing.Reset()
	scratch.Put(routing)
	if pattern == "" {
		return keyfunc.Unmatched
	}
	return withoutTrailingSlash(m.prefix + pattern)
}
