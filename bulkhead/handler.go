package bulkhead

import (
	"context"
	"net/http"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/keyfunc"
)

// Handler caps the requests in next, and answers the others with 503. A request
// holds its place until next returns, so streams need a bulkhead of their own, and
// slow readers a write deadline.
func (b *Bulkhead) Handler(next http.Handler) http.Handler {
	key := b.keyFunc(nil)
	if key == nil && (b.config.MaxPerKey > 0 || b.config.Guaranteed > 0) {
		key = keyfunc.Peer()
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if b.base.Skips(r) {
			next.ServeHTTP(w, r)
			return
		}
		var c claim
		if key != nil {
			c.key = key(r)
		}
		switch {
		case b.acquire(r.Context(), &c, w, r):
			defer b.release(&c)
			next.ServeHTTP(w, r)
		case c.cancelled:
			scupper.WriteError(w, r, context.Canceled)
		default:
			rej := b.rejection(&c)
			b.base.Refuse(w, r, &rej)
		}
	})
}
