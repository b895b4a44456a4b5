package breaker

import (
	"net/http"

	"github.com/scupper-go/scupper/internal/client"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/header"
	"github.com/scupper-go/scupper/internal/rpc"
	"github.com/scupper-go/scupper/internal/stripe"
)

// Transport stops calling a host that is failing through next, or through
// [http.DefaultTransport] if next is nil. A call is timed to the headers of its
// response, and fails if the body then breaks off. A refused one fails with a
// *[scupper.Rejection], or gets the fallback.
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
			return b.roundTrip(next, r, key(r), nil)
		}
		// The body comes from elsewhere, perhaps from a proxy's own client.
		upload, name := new(call), key(r)
		return b.roundTrip(next, withTimedBody(r, upload), name, upload)
	})
}

// roundTrip makes a call, which is kept in upload unless that is nil.
func (b *Breaker) roundTrip(next http.RoundTripper, r *http.Request, key string, upload *call) (*http.Response, error) {
	ctx, call := r.Context(), new(call)
	if upload != nil {
		call = upload
	}
	call.caller = callerOf(client.From(ctx), r)
	if retryAfter := b.start(r.Context(), call, key, stripe.Local(), nil, r); retryAfter > 0 {
		rej := b.rejection(retryAfter)
		_, err := guard.Unsent(r, &rej)
		// After a retry or a redirect, a fallback would hide that something was sent.
		if b.policy.FallbackResponse == nil || r.Response != nil || r.Header[header.RetryAttempt] != nil {
			return nil, err
		}
		return b.policy.FallbackResponse(r, &rej)
	}
	returned := false
	defer func() {
		if !returned {
			call.end(ctx, 0, errPanic)
		}
	}()
	response, err := next.RoundTrip(r)
	switch {
	case err != nil && guard.Malformed(err):
		call.report(nothing)
	case err != nil:
		call.end(ctx, 0, err)
	case !hasBody(response):
		call.endWith(r, rpc.StatusOf(r, response), false)
	case call.beginWith(r, rpc.StatusOf(r, response)):
		judgeBody(r, response, call, upload)
	}
	returned = true
	return response, err
}
