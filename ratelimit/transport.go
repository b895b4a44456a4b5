package ratelimit

import (
	"net/http"

	"github.com/scupper-go/scupper/internal/guard"
)

// Transport paces the calls that go through next, or through
// [http.DefaultTransport] if next is nil. A rule with no Key counts each host
// apart.
//
// A call waits its turn: across the fleet with a Store, and otherwise in this
// process. If its turn would come after its deadline or
// Config.MaxWait, it fails at once with a *[scupper.Rejection] of status 503.
//
// Clients take turns in this process: one with many calls waiting gives way to one with fewer.
//
// After a 429 or 503 with Retry-After, this process holds that client's calls with
// the same host, key and credentials for as long as the server asked, up to five
// minutes. It holds every client's once three in a row have been told to wait.
func (l *Limiter) Transport(next http.RoundTripper) http.RoundTripper {
	return guard.NewTransport(next, l.roundTrip)
}

func (l *Limiter) roundTrip(next http.RoundTripper, r *http.Request) (*http.Response, error) {
	if l.base.Skips(r) {
		return next.RoundTrip(r)
	}
	d := newDecision()
	defer d.release()
	shadow := l.base.Shadow()
	w := l.newWaiter(d, r, shadow)
	if err := w.await(); err != nil {
		return guard.Unsent(r, err)
	}
	d.waited = w.waited
	if l.conclude(r.Context(), d, shadow, nil, r) {
		rej := l.rejection(&d.enforced.refusal)
		rej.Status = http.StatusServiceUnavailable // it is not our own client who asked too often
		return guard.Unsent(r, &rej)
	}

	response, err := next.RoundTrip(r)
	if err == nil {
		l.pauses.note(&w, response)
		l.refundUnless(d, response.StatusCode)
	} else if guard.Refused(err) {
		l.refundUnless(d, 0)
	}
	return response, err
}
