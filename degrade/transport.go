package degrade

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/scupper-go/scupper/internal/guard"
)

// Transport is [Cache.Transport] for the responses that say they are public.
func (l *Ladder) Transport(next http.RoundTripper) http.RoundTripper { return l.public.Transport(next) }

// Transport keeps the responses that come through next, or through
// [http.DefaultTransport] if next is nil, as their bodies are read. It serves them from
// [LevelStale] up, and in place of errors and refusals. Put it outside the other
// guards, but inside any transport that adds credentials.
func (c *Cache) Transport(next http.RoundTripper) http.RoundTripper {
	return guard.NewTransport(next, c.roundTrip)
}

// call is a visit for an outgoing request.
type call struct {
	visit
	snapshot snapshot
}

var calls = sync.Pool{New: func() any { return new(call) }}

// recycle is for a call that has left nothing in the cache.
func (c *call) recycle() {
	c.visit = visit{}
	c.snapshot.empty()
	calls.Put(c)
}

func (c *Cache) roundTrip(next http.RoundTripper, r *http.Request) (*http.Response, error) {
	l := c.ladder
	if l.base.Skips(r) {
		return next.RoundTrip(r)
	}
	v := calls.Get().(*call)
	v.begin(c, nil, v.snapshot.take(r))
	if l.Level() >= LevelStale && isRead(r.Method) {
		if e, now := v.byLevel(); e != nil {
			_, _ = guard.Unsent(r, nil)
			return v.response(e, now, l.hit, byLevel), nil
		}
	}
	copying, ignored := false, false
	defer func() {
		if !copying {
			v.land()
		}
		if ignored {
			v.recycle()
		}
	}()

	response, err := next.RoundTrip(r)
	if err == nil && !isError(response.StatusCode) {
		ignored = v.ignores(response.StatusCode, response.Header)
		if ignored || !v.sentAsAsked(response) {
			return response, nil
		}
		if copier := v.answered(response.StatusCode, response.Header, nil); copier != nil && response.Body != nil {
			response.Body, copying = &copiedBody{ReadCloser: response.Body, visit: &v.visit, copier: copier}, true
		}
		return response, nil
	}
	e, now := v.byError()
	if e == nil || r.Context().Err() == context.Canceled {
		return response, err
	}
	status := 0
	if err == nil {
		status = response.StatusCode
		guard.CloseBody(response)
	}
	return v.response(e, now, l.afterError(status), byError), nil
}

// sentAsAsked reports whether a response can be filed under the request. A transport
// further in may have added credentials, which only a user's key accounts for.
func (v *visit) sentAsAsked(response *http.Response) bool {
	if isWrite(v.request.Method) {
		return true
	}
	if len(response.Trailer) > 0 {
		return false
	}
	if response.Request == nil || v.perUser {
		return true
	}
	sent := new(snapshot).take(response.Request)
	vary, _ := varyNames(response.Header)
	return hasCredentials(sent) == v.credentials && hasCookie(sent) == v.cookie &&
		variant(vary, sent.Header, sent.Header[acceptEncoding]) == v.variant(vary) &&
		sent.URL.String() == v.request.URL.String()
}

// copiedBody keeps a response once it has been read to the end.
type copiedBody struct {
	io.ReadCloser
	visit *visit

	mu      sync.Mutex
	copier  *copier // nil once it has been kept or dropped
	reading bool
}

func (b *copiedBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	b.reading = true
	b.mu.Unlock()
	n, err := b.ReadCloser.Read(p)

	b.mu.Lock()
	defer b.mu.Unlock()
	b.reading = false
	if b.copier != nil && (!b.copier.write(p[:n]) || err != nil) {
		if err == io.EOF {
			b.copier.keep()
		}
		b.stop()
	}
	return n, err
}

func (b *copiedBody) stop() {
	if b.copier != nil {
		b.copier.drop()
		b.copier = nil
		b.visit.land()
	}
}

// A JSON decoder stops just short of the end. Close looks this far and this long for it.
const (
	tailBytes = 512
	tailTime  = 20 * time.Millisecond
)

func (b *copiedBody) Close() error {
	b.mu.Lock()
	unfinished := b.copier != nil && !b.reading
	b.mu.Unlock()
	if unfinished {
		timer := time.AfterFunc(tailTime, func() { _ = b.ReadCloser.Close() })
		_, _ = io.CopyN(io.Discard, b, tailBytes)
		timer.Stop()
	}
	b.mu.Lock()
	b.stop()
	b.mu.Unlock()
	return b.ReadCloser.Close()
}
