package guard

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/scupper-go/scupper"
)

// Transport is the outside of every guard's RoundTripper.
type Transport struct {
	next http.RoundTripper
	send func(next http.RoundTripper, r *http.Request) (*http.Response, error)
}

// NewTransport returns a RoundTripper that calls send. A nil next means
// http.DefaultTransport.
func NewTransport(next http.RoundTripper, send func(http.RoundTripper, *http.Request) (*http.Response, error)) *Transport {
	if next == nil {
		next = http.DefaultTransport
	}
	return &Transport{next, send}
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(r *http.Request) (*http.Response, error) { return t.send(t.next, r) }

// CloseIdleConnections keeps the method of that name on http.Client working.
func (t *Transport) CloseIdleConnections() {
	if closer, ok := t.next.(interface{ CloseIdleConnections() }); ok {
		closer.CloseIdleConnections()
	}
}

// Unsent ends a round trip that never began. A RoundTripper must close the
// request's body even then.
func Unsent(r *http.Request, err error) (*http.Response, error) {
	if r.Body != nil {
		_ = r.Body.Close()
	}
	if r.Response != nil && Refused(err) {
		err = afterRedirect{err.Error()}
	}
	return nil, err
}

// afterRedirect is the refusal of a redirect. It is not a Rejection, which would
// tell the caller that its own request was never sent.
type afterRedirect struct{ refusal string }

func (e afterRedirect) Error() string { return "following a redirect: " + e.refusal }

// Refused reports whether err is a guard's refusal.
func Refused(err error) bool {
	_, refused := errors.AsType[*scupper.Rejection](err)
	_, redirected := errors.AsType[afterRedirect](err)
	return refused || redirected
}

// Host returns the server that an outgoing request is for, spelled one way:
// lower case, without the scheme's default port.
func Host(r *http.Request) string {
	host := strings.ToLower(r.URL.Host)
	if r.URL.Scheme == "https" {
		return strings.TrimSuffix(host, ":443")
	}
	return strings.TrimSuffix(host, ":80")
}

// Sleep waits for d, or until ctx ends and then returns the cause.
func Sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return nil
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
