package bulkhead

import (
	"io"
	"net/http"

	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/stripe"
)

// Transport caps the calls in progress through next, or through [http.DefaultTransport] if next is
// nil. A call holds its place until its response's body ends or is closed. Places are shared fairly
// among hosts and among clients. If one has far more than its share while another has none to take, a
// call of its that is stuck is cancelled: a GET or HEAD, or one whose request body has stalled.
func (b *Bulkhead) Transport(next http.RoundTripper) http.RoundTripper {
	keyOf := b.config.Key
	if keyOf == nil && b.places.keyed {
		keyOf = guard.Host
	}
	return guard.NewTransport(next, func(next http.RoundTripper, r *http.Request) (*http.Response, error) {
		if b.base.Skips(r) {
			return next.RoundTrip(r)
		}
		key := ""
		if keyOf != nil {
			key = keyOf(r)
		}
		at := stripe.Local()
		if b.enter(r.Context(), key, at) {
			return send(next, r, Permit{&holding{bulkhead: b, stripe: at}}.Release)
		}
		c := &claim{key: key, client: guard.Caller(r), host: guard.Host(r), stripe: at}
		permit, err := b.permit(r.Context(), c, r)
		switch {
		case err != nil:
			return guard.Unsent(r, err)
		case c.crowded:
			return b.sendWatched(c, permit, next, r)
		}
		return send(next, r, permit.Release)
	})
}

// send makes a call, and calls done when it has failed or its response's body has ended.
func send(next http.RoundTripper, r *http.Request, done func()) (response *http.Response, err error) {
	defer func() {
		if response == nil || err != nil {
			done()
		} else {
			guard.AfterBody(response, done)
		}
	}()
	return next.RoundTrip(r)
}

// sendWatched makes a call that can be recalled.
func (b *Bulkhead) sendWatched(c *claim, permit Permit, next http.RoundTripper, r *http.Request) (*http.Response, error) {
	watch, ctx := b.newWatch(r.Context(), isSafe(r))
	watch.unblock = func() {
		if watch.begun { // cancelling has ended the call, and its body may never be closed
			go permit.Release()
		}
	}
	inner := r.WithContext(ctx)
	if !guard.Replayable(r) {
		inner.Body = &upload{body: r.Body, watch: watch}
	}

	b.follow(c, watch)
	response, err := send(next, inner, func() {
		watch.settle()
		watch.cancel(nil)
		permit.Release()
	})
	answered := response != nil && err == nil
	if !watch.advance() || answered && !followBody(response, watch) {
		if answered {
			guard.CloseBody(response)
		}
		return nil, guard.Stopped(r, watch.cause)
	}
	if answered && response.Request == inner {
		response.Request = r
	}
	return response, err
}

// followBody keeps watch on a response's body, unless it answers a write or is an upgraded connection.
// It reports false if the call has been recalled.
func followBody(response *http.Response, watch *watch) bool {
	if _, upgraded := response.Body.(io.Writer); upgraded || !watch.safe || response.Body == nil || response.Body == http.NoBody {
		return watch.settle()
	}
	response.Body = answer{response.Body, watch}
	return true
}
