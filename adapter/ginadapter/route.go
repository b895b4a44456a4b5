package ginadapter

import (
	"cmp"
	"net/http"
	"sync"

	"github.com/gin-gonic/gin"
)

// unmatched is keyfunc.Unmatched.
const unmatched = "unmatched"

// Route returns a keyfunc.Func that keys by the full pattern that engine chooses for
// the request, such as "/api/users/:id", or else "unmatched".
//
// Inside [Wrap] that is gin's FullPath. Outside the engine it matches against a copy
// of the routes, made at the first request, which gin's debug mode logs.
func Route(engine *gin.Engine) func(*http.Request) string {
	if engine == nil {
		panic("ginadapter: Route needs an engine")
	}
	matcher := sync.OnceValue(func() *gin.Engine { return newMatcher(engine) })
	return func(r *http.Request) string {
		if p, ok := r.Context().Value(passageKey{}).(*passage); ok {
			return cmp.Or(p.route, unmatched)
		}
		if lister, asked := r.Context().(interface{ ListRoutes(patterns []string) }); asked {
			lister.ListRoutes(patterns(engine))
			return unmatched
		}
		var m match
		matcher().ServeHTTP(&m, r)
		return cmp.Or(m.route, unmatched)
	}
}

// patterns lists the routes, for a guard that checks its settings against them.
func patterns(engine *gin.Engine) (all []string) {
	for _, route := range engine.Routes() {
		all = append(all, route.Method+" "+route.Path)
	}
	return all
}

// newMatcher returns an engine with the same routes, whose handlers only note the
// pattern. gin has no other way to match without serving.
func newMatcher(engine *gin.Engine) *gin.Engine {
	matcher := gin.New()
	matcher.RedirectTrailingSlash = false // a redirect changes the request's URL
	matcher.UseRawPath, matcher.UseEscapedPath = engine.UseRawPath, engine.UseEscapedPath
	matcher.RemoveExtraSlash = engine.RemoveExtraSlash
	matcher.NoRoute(note)
	for _, route := range engine.Routes() {
		func() {
			// An engine that has served lists escaped colons as plain ones, which
			// may conflict. That must not fail every request.
			defer func() { _ = recover() }()
			matcher.Handle(route.Method, route.Path, note)
		}()
	}
	return matcher
}

func note(c *gin.Context) {
	c.Writer.(interface{ Unwrap() http.ResponseWriter }).Unwrap().(*match).route = c.FullPath()
	c.Writer.WriteHeaderNow()
}

// match stands in for the response, and receives the pattern.
type match struct{ route string }

func (*match) Header() http.Header         { return http.Header{} }
func (*match) Write(p []byte) (int, error) { return len(p), nil }
func (*match) WriteHeader(int)             {}
