package ginadapter

import (
	"context"
	"net/http"
	"slices"
	"sync"

	"github.com/gin-gonic/gin"
)

// Wrap makes one gin middleware of net/http ones, outermost first. It works on an
// engine, a group or one route. If they do not call the next handler, the chain is
// aborted.
//
// The rest of the chain gets the request and writer that they pass on, with
// Request.Pattern set to gin's FullPath; earlier middleware keeps its own. They may
// call the next handler once, with a context derived from the one they were given.
// gin reuses its Context, so Wrap waits for a handler that they abandon.
func Wrap(middleware ...func(http.Handler) http.Handler) gin.HandlerFunc {
	var handler http.Handler = http.HandlerFunc(resume)
	for _, wrap := range slices.Backward(middleware) {
		handler = wrap(handler)
	}
	return func(c *gin.Context) {
		p := &passage{
			Context: c.Request.Context(), route: c.FullPath(), gin: c,
			writer: writer{ResponseWriter: c.Writer, status: c.Writer.Status(), size: c.Writer.Size()},
		}
		r := c.Request.WithContext(p)
		r.Pattern = p.route
		p.serve(handler, r)
		// gin would let a status with no body be replaced, or add its own 404 text.
		if !p.completed || p.writer.Written() {
			c.Writer.WriteHeaderNow()
		}
	}
}

// passage is one request's way through a Wrap. It is also the request's context,
// which is how resume and Route find it.
type passage struct {
	context.Context
	route  string
	writer writer

	mu                 sync.Mutex   // held while the rest of the chain runs
	gin                *gin.Context // nil once the middleware has returned
	resumed, completed bool
}

type passageKey struct{}

func (p *passage) Value(key any) any {
	if key == (passageKey{}) {
		return p
	}
	return p.Context.Value(key)
}

func (p *passage) serve(handler http.Handler, r *http.Request) {
	c, original := p.gin, p.gin.Request
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		// net/http removes an upload's temporary files only if it finds them on
		// the request that it made.
		for _, seen := range [...]*http.Request{r, c.Request} {
			if seen.MultipartForm != nil {
				original.MultipartForm = seen.MultipartForm
			}
		}
		p.gin, c.Request, c.Writer = nil, original, p.writer.ResponseWriter
		if !p.completed { // refused, or a panic that the middleware may have recovered
			c.Abort()
		}
	}()
	handler.ServeHTTP(c.Writer, r)
}

// resume runs the rest of gin's chain.
func resume(w http.ResponseWriter, r *http.Request) {
	p, ok := r.Context().Value(passageKey{}).(*passage)
	if !ok {
		panic("ginadapter: middleware replaced the request's context with an unrelated one")
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.gin == nil {
		return
	}
	if p.resumed {
		panic("ginadapter: middleware called the next handler twice")
	}
	p.resumed, p.writer.next = true, w
	p.gin.Request, p.gin.Writer = r, &p.writer
	p.gin.Next()
	p.writer.handOver()
	p.completed = true
}
