package echoadapter

import (
	"cmp"
	"context"
	"net/http"
	"sync"

	"github.com/labstack/echo/v5"

	"github.com/scupper-go/scupper"
)

// Wrap makes one echo middleware of net/http ones, outermost first. It works on e itself,
// on one of its groups or on one route.
//
// If the rest of the chain returns an error, e's HTTPErrorHandler answers it at once, so
// that the middleware sees the status that the client gets. Earlier echo middleware is still
// given the error, and the HTTPErrorHandler is not called again. Only Pre middleware that was
// added before e's first Wrap or [Route] is given nil.
//
// The rest of the chain gets the request and writer that the middleware passes on; earlier
// middleware keeps its own. The next handler may be called once, with a context derived from
// the one that was given. echo reuses its Context, so Wrap waits for an abandoned handler.
func Wrap(e *echo.Echo, middleware ...func(http.Handler) http.Handler) echo.MiddlewareFunc {
	prepare(e)
	handler := scupper.Chain(middleware...)(http.HandlerFunc(resume))
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c *echo.Context) error {
			p := &passage{Context: c.Request().Context(), router: c.Echo(), route: routeOf(c), echo: c, next: next}
			p.serve(handler)
			return p.err
		}
	}
}

// passage is one request's way through a Wrap. It is also the request's context,
// which is how resume and Route find it.
type passage struct {
	context.Context
	router *echo.Echo
	route  string // empty if echo has not chosen one
	next   echo.HandlerFunc

	mu      sync.Mutex    // held while the rest of the chain runs
	echo    *echo.Context // nil once the middleware has returned
	resumed bool
	err     error
}

type passageKey struct{}

func (p *passage) Value(key any) any {
	if key == (passageKey{}) {
		return p
	}
	return p.Context.Value(key)
}

func (p *passage) serve(handler http.Handler) {
	c := p.echo
	w, original := c.Response(), c.Request()
	r := original.WithContext(p)
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		// net/http removes an upload's temporary files only if it finds them on
		// the request that it made.
		original.MultipartForm = cmp.Or(c.Request().MultipartForm, r.MultipartForm, original.MultipartForm)
		p.echo = nil
		c.SetRequest(original)
		c.SetResponse(w)
	}()
	handler.ServeHTTP(w, r)
}

// resume runs the rest of echo's chain.
func resume(w http.ResponseWriter, r *http.Request) {
	p, ok := r.Context().Value(passageKey{}).(*passage)
	if !ok {
		panic("echoadapter: middleware replaced the request's context with an unrelated one")
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.echo
	if c == nil {
		return
	}
	if p.resumed {
		panic("echoadapter: middleware called the next handler twice")
	}
	p.resumed = true

	// The handler needs a Response of its own: the middleware may hold back what it writes.
	response := echo.NewResponse(w, c.Logger())
	response.Status = http.StatusOK
	c.SetRequest(r)
	c.SetResponse(response)
	p.err = p.next(c)
	if p.err != nil {
		answer(c, p.err)
	}
}
