package breaker

import (
	"net/http"

	"github.com/scupper-go/scupper/internal/guard"
)

// Transport stops calling a host that is failing through next, or through
// [http.DefaultTransport] if next is nil. A call is timed to the headers of its
// response. A refused one fails with a *[scupper.Rejection], or gets the fallback.
func (b *Breaker) Transport(next http.RoundTripper) http.RoundTripper {
	key := b.policy.Key
	if key == nil {
		key = guard.Host
	}
	return guard.NewTransport(next, func(next http.RoundTripper, r *http.Request) (*http.Response, error) {
		if b.base.Skips(r) {
			return next.RoundTrip(r)
		}
		var call call
		if retryAfter := b.start(&call, key(r), nil, r); retryAfter > 0 {
			rej := b.rejection(retryAfter)
			if _, err := guard.Unsent(r, &rej); b.policy.FallbackResponse == nil {
				return nil, err
			}
			return b.policy.FallbackResponse(r, &rej)
		}
		status, failure := 0, errPanic
		defer func() { call.end(r.Context(), status, failure) }()
		response, err := next.RoundTrip(r)
		if failure = err; err == nil {
			status = response.StatusCode
		}
		return response, err
	})
}
