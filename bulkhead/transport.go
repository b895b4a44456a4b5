package bulkhead

import (
	"net/http"

	"github.com/scupper-go/scupper/internal/guard"
)

// Transport caps the calls in progress through next, or through
// [http.DefaultTransport] if next is nil. A call holds its place until its
// response's body ends or is closed. Hosts have compartments only with MaxPerKey,
// Guaranteed or FleetMax; otherwise one slow host can take every place.
func (b *Bulkhead) Transport(next http.RoundTripper) http.RoundTripper {
	keyOf := b.keyFunc(guard.Host)
	return guard.NewTransport(next, func(next http.RoundTripper, r *http.Request) (response *http.Response, err error) {
		if b.base.Skips(r) {
			return next.RoundTrip(r)
		}
		key := ""
		if keyOf != nil {
			key = keyOf(r)
		}
		permit, err := b.permit(r.Context(), key, r)
		if err != nil {
			return guard.Unsent(r, err)
		}
		defer func() {
			if response == nil || err != nil {
				permit.Release()
			} else {
				guard.AfterBody(response, permit.Release)
			}
		}()
		return next.RoundTrip(r)
	})
}
