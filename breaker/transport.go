package breaker

import (
	"net/http"

	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/header"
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
		if guard.Replayable(r) {
			return b.roundTrip(next, r, key(r), new(call))
		}
		// The body comes from elsewhere, perhaps from a proxy's own client.
		upload, name := new(call), key(r)
		return b.roundTrip(next, withTimedBody(r, upload), name, upload)
	})
}

func (b *Breaker) roundTrip(next http.RoundTripper, r *http.Request, key string, call *call) (*http.Response, error) {
	if retryAfter := b.start(call, key, nil, r); retryAfter > 0 {
		rej := b.rejection(retryAfter)
		_, err := guard.Unsent(r, &rej)
		// After a retry or a redirect, a fallback would hide that something was sent.
		if b.policy.FallbackResponse == nil || r.Response != nil || r.Header[header.RetryAttempt] != nil {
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
}
