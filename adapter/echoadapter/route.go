package echoadapter

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/labstack/echo/v5"

	"github.com/scupper-go/scupper/keyfunc"
)

// Route keys by the full pattern that e chooses for the request, such as "/api/users/:id",
// or else by [keyfunc.Unmatched].
//
// Inside [Wrap] that is echo's own choice. Outside e, or in its Pre middleware, the request is
// matched a second time. Pre middleware often adds or removes a trailing slash, so if e has
// any, a path that matches nothing is also tried that way.
func Route(e *echo.Echo) keyfunc.Func {
	prepare(e)
	matchers := sync.Pool{New: func() any { return &matcher{context: e.NewContext(nil, nil)} }}
	return func(r *http.Request) string {
		if lister, asked := r.Context().(interface{ ListRoutes(patterns []string) }); asked {
			lister.ListRoutes(patterns(e))
			return keyfunc.Unmatched
		}
		if p, ok := r.Context().Value(passageKey{}).(*passage); ok && p.router == e && p.route != "" {
			return p.route
		}
		m := matchers.Get().(*matcher)
		defer matchers.Put(m)
		route := m.match(r, r.URL)
		if route == "" && len(e.PreMiddlewares()) > 1 { // one is answerOnce
			route = m.match(r, &url.URL{Path: toggleSlash(r.URL.Path), RawPath: toggleSlash(r.URL.RawPath)})
		}
		return cmp.Or(route, keyfunc.Unmatched)
	}
}

// routeOf returns the pattern that echo has chosen, or "". The Context's Path would also name
// a route that lacks the method, and the one with which a group catches unknown paths.
func routeOf(c *echo.Context) string {
	route := c.RouteInfo()
	if route.Method == "" || route.Method == echo.RouteNotFound {
		return ""
	}
	return route.Path
}

// patterns lists the routes, for a guard that checks its settings against them.
func patterns(e *echo.Echo) (all []string) {
	for _, route := range e.Router().Routes() {
		switch route.Method {
		case echo.RouteNotFound:
		case echo.RouteAny:
			all = append(all, route.Path)
		default:
			all = append(all, route.Method+" "+route.Path)
		}
	}
	return all
}

// matcher asks the router about a copy of a request, because the router changes what it is given.
type matcher struct {
	context *echo.Context
	request http.Request
}

func (m *matcher) match(r *http.Request, target *url.URL) string {
	m.request = *r
	m.request.URL = target
	m.context.Reset(&m.request, nil)
	m.context.Echo().Router().Route(m.context)
	m.request = http.Request{}
	return routeOf(m.context)
}

func toggleSlash(path string) string {
	if trimmed, had := strings.CutSuffix(path, "/"); had || path == "" {
		return trimmed
	}
	return path + "/"
}
