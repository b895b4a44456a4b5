package guard

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/scupper-go/scupper/internal/digest"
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

// Host returns the server that an outgoing request is for, spelled one way:
// lower case, without the scheme's default port, and [Bounded]. The result may be
// part of the URL's text, so a table that keeps it must clone it.
func Host(r *http.Request) string {
	host := strings.ToLower(r.URL.Host)
	if r.URL.Scheme == "https" {
		return Bounded(strings.TrimSuffix(host, ":443"))
	}
	return Bounded(strings.TrimSuffix(host, ":80"))
}

// maxKeyLen has room for the longest name that DNS allows, and a port.
const maxKeyLen = 260

// Bounded returns a key that is short enough to keep in a table: the key itself, or
// else its start and its digest.
func Bounded(key string) string {
	if len(key) <= maxKeyLen {
		return key
	}
	return shortened(key)
}

func shortened(key string) string {
	const kept = 64
	return strings.ToValidUTF8(key[:kept], "") + "~" + digest.Of(key)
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
