package guard

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/scupper-go/scupper"
)

// Unsent ends a round trip that never began. A RoundTripper must close the
// request's body even then.
func Unsent(r *http.Request, err error) (*http.Response, error) {
	if r.Body != nil {
		_ = r.Body.Close()
	}
	return nil, Stopped(r, err)
}

// Stopped returns the error for a call that a guard has ended with err.
func Stopped(r *http.Request, err error) error {
	switch _, refused := errors.AsType[*scupper.Rejection](err); {
	case err == nil, refused && r.Response == nil:
		return err
	case refused: // a Rejection would tell the caller that its own request was never sent
		return unsent{errors.New("following a redirect: " + err.Error())}
	}
	return unsent{err}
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

// Malformed reports whether a round trip's error is net/http's refusal to send the request.
// It gives these errors no type. Only the start of a message counts, as the rest may quote a server.
func Malformed(err error) (malformed bool) {
	walk(err, func(err error) {
		text := err.Error()
		malformed = malformed || slices.ContainsFunc(malformedStarts, func(start string) bool { return strings.HasPrefix(text, start) })
	})
	return malformed
}

var malformedStarts = []string{
	"net/http: invalid header ", "net/http: invalid trailer ", "net/http: invalid method ", "net/http: can't write control character",
	"http: invalid Host header", "http2: invalid Host header", "http: no Host in request URL", "http: ContentLength=", "unsupported protocol scheme",
}
