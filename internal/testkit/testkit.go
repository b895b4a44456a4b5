// Package testkit is what the tests of several packages share.
package testkit

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/scupper-go/scupper"
)

// Must returns value, and panics if err is not nil.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Equal fails the test if got is not want.
func Equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

// ErrorNames fails the test unless err is an error that contains text.
func ErrorNames(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("error = %v, want one that contains %q", err, text)
	}
}

// Eventually waits for something that a real server or socket does in its own
// time. The limit is only there to end a test that would hang.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(45 * time.Second); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Parallel calls f(0) to f(n-1) at once, and waits for them.
func Parallel(n int, f func(i int)) {
	var running sync.WaitGroup
	for i := range n {
		running.Go(func() { f(i) })
	}
	running.Wait()
}

// OK answers 200.
var OK = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})

// Request returns a server's request for a line such as "GET /path", with headers
// given as name and value in turn.
func Request(line string, headers ...string) *http.Request {
	method, target, _ := strings.Cut(line, " ")
	r := httptest.NewRequest(method, target, nil)
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Add(pair[0], pair[1])
	}
	return r
}

// Serve returns h's response to r.
func Serve(h http.Handler, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

// RoundTripper makes a function an http.RoundTripper.
type RoundTripper func(*http.Request) (*http.Response, error)

// RoundTrip calls f.
func (f RoundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// Events is an observer that keeps what it sees.
type Events struct {
	mu   sync.Mutex
	seen []scupper.Event
}

// Observe implements scupper.Observer.
func (e *Events) Observe(event scupper.Event) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.seen = append(e.seen, event)
}

// Of returns the events of one kind, in order.
func (e *Events) Of(kind scupper.EventKind) []scupper.Event {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(e.seen), func(event scupper.Event) bool { return event.Kind != kind })
}

// States returns the states entered, in order and joined by spaces.
func (e *Events) States() string {
	var states []string
	for _, event := range e.Of(scupper.EventStateChanged) {
		states = append(states, event.To)
	}
	return strings.Join(states, " ")
}

// Log is a buffer that is safe for concurrent use.
type Log struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// ReasonOf returns the reason of the refusal in err, or zero.
func ReasonOf(err error) scupper.Reason {
	if rej, ok := errors.AsType[*scupper.Rejection](err); ok {
		return rej.Reason
	}
	return 0
}

// Sleeping answers 200 after a time.
func Sleeping(d time.Duration) http.Handler {
	return http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(d) })
}

// Direct is a transport that calls a handler, with no socket between.
func Direct(h http.Handler) RoundTripper {
	return func(r *http.Request) (*http.Response, error) {
		w := Serve(h, r)
		if r.Context().Err() != nil {
			return nil, context.Cause(r.Context())
		}
		return w.Result(), nil
	}
}

// Panics reports whether f panics.
func Panics(f func()) (panicked bool) {
	defer func() { panicked = recover() != nil }()
	f()
	return false
}
