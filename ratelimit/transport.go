package ratelimit

import (
	"cmp"
	"context"
	"net/http"

	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/rpc"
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
//
// Under a rule with a Meter, pass [Report] the context of the response's Request. Under a
// [TimeLimit], a call is timed until its response's body ends or is closed.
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

	if d.metered() {
		next = meteredCall{next, l.startMeter(r.Context(), d)}
	}
	response, err := next.RoundTrip(r)
	if err == nil {
		status := rpc.StatusOf(r, response)
		l.pauses.note(&w, status, response.Header)
		l.refundUnless(d, status)
	} else if guard.Refused(err) {
		l.refundUnless(d, 0)
	}
	return response, err
}

// meteredCall sends one call that is charged afterwards.
type meteredCall struct {
	next  http.RoundTripper
	meter *meter
}

// RoundTrip implements [http.RoundTripper]. A call that may have succeeded keeps its deposit until
// its caller reports, which is usually after the body has ended.
func (c meteredCall) RoundTrip(r *http.Request) (response *http.Response, err error) {
	m := c.meter
	m.followCall()
	r = r.WithContext(m)
	defer func() {
		switch {
		case guard.Refused(err):
			m.end(turnedAway)
		case err != nil || response == nil:
			m.end(unreported)
		default:
			response.Request = cmp.Or(response.Request, r)
			m.endWithBody(response)
		}
	}()
	return c.next.RoundTrip(r)
}

func (m *meter) endWithBody(response *http.Response) {
	how := unreported
	if response.StatusCode >= http.StatusBadRequest {
		how = finished
	}
	stop := context.AfterFunc(m, func() { m.end(how) })
	guard.AfterBody(response, func() {
		stop()
		m.end(how)
	})
}
