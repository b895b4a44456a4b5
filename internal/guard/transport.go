package guard

import (
	"context"
	"errors"
	"net/http"
	"slices"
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
	switch _, refused := errors.AsType[*scupper.Rejection](err); {
	case err == nil, refused && r.Response == nil:
		return nil, err
	case refused: // a Rejection would tell the caller that its own request was never sent
		return nil, unsent{errors.New("following a redirect: " + err.Error())}
	}
	return nil, unsent{err}
}

// unsent is the error of a call that a guard ended, other than a Rejection.
type unsent struct{ error }

func (e unsent) Unwrap() error { return e.error }

// Timeout is what url.Error asks.
func (e unsent) Timeout() bool { return errors.Is(e.error, context.DeadlineExceeded) }

// Refused reports whether err is of a call that a guard did not let through.
func Refused(err error) bool {
	_, refused := errors.AsType[*scupper.Rejection](err)
	_, held := errors.AsType[unsent](err)
	return refused || held
}

// Malformed reports whether err is net/http's refusal to send a request. It gives these
// errors no type.
func Malformed(err error) bool {
	text := err.Error()
	return slices.ContainsFunc(
		[]string{"http: invalid ", "unsupported protocol scheme", "http: no Host in request URL", "http: ContentLength="},
		func(part string) bool { return strings.Contains(text, part) })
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
