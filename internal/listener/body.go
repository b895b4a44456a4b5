package listener

import (
	"io"
	"net/http"
	"os"
	"time"

	"github.com/scupper-go/scupper/internal/clock"
)

// minBodyRate is the bytes a second under which an upload is making no progress. The slowest real
// links are many times faster.
const minBodyRate = 64

// allowance is a token bucket of the time for which the server will wait for a body. Waiting spends
// it and bytes refill it, so a trickle runs out as silence does. A handler's own time costs nothing.
type allowance struct{ left, most time.Duration }

func (a *allowance) settle(waited time.Duration, bytes int) {
	a.left = min(a.most, a.left-waited+time.Duration(bytes)*(time.Second/minBodyRate))
}

// WatchBody makes reads of r's body fail once the client has fallen behind by patience, or never if
// that is zero. It returns the request to serve, which may be a copy.
func WatchBody(r *http.Request, patience time.Duration) *http.Request {
	c, _ := r.Context().Value(connKey{}).(*conn)
	full := allowance{patience, patience}
	switch {
	case r.ProtoMajor > 1 && patience > 0:
		return withBody(r, &streamBody{ReadCloser: r.Body, allowance: full})
	case r.ProtoMajor > 1 || c == nil:
		return r
	case patience == 0:
		_ = c.SetReadDeadline(time.Time{}) // a failure shows in the read
		return r
	}
	c.expectBody(patience)
	if c.bypassed {
		return withBody(r, &bypassedBody{ReadCloser: r.Body, allowance: full, conn: c})
	}
	return r
}

// expectBody begins the watch of an HTTP/1 body.
func (c *conn) expectBody(patience time.Duration) {
	if c.bypassed {
		_ = c.Conn.SetReadDeadline(time.Now().Add(patience)) // a failure shows in the read
		return
	}
	c.deadlines.Lock()
	defer c.deadlines.Unlock()
	c.body = allowance{patience, patience}
	c.receiving.Store(true)
}

func withBody(r *http.Request, body io.ReadCloser) *http.Request {
	copied := *r
	copied.Body = body
	return &copied
}

// SetReadDeadline ends the watch of an HTTP/1 body. The server calls it at the body's end, at a
// hijack and between requests, and a handler calls it to choose a deadline of its own.
func (c *conn) SetReadDeadline(t time.Time) error {
	c.deadlines.Lock()
	defer c.deadlines.Unlock()
	c.receiving.Store(false)
	return c.Conn.SetReadDeadline(t)
}

func (c *conn) readBody(p []byte) (int, error) {
	began := time.Now()
	c.deadlines.Lock()
	if c.receiving.Load() {
		_ = c.Conn.SetReadDeadline(began.Add(c.body.left)) // a failure shows in the read
	}
	c.deadlines.Unlock()
	n, err := c.Conn.Read(p)
	c.deadlines.Lock()
	defer c.deadlines.Unlock()
	c.body.settle(time.Since(began), n)
	return n, err
}

// streamBody is the body of an HTTP/2 request, which must fail without harm to its connection.
type streamBody struct {
	io.ReadCloser
	allowance
	timer *time.Timer
}

func (b *streamBody) Read(p []byte) (int, error) {
	began := clock.Now()
	if b.timer == nil {
		b.timer = time.AfterFunc(b.left, func() { _ = b.Close() }) // which interrupts the read
	} else {
		b.timer.Reset(b.left)
	}
	n, err := b.ReadCloser.Read(p)
	if !b.timer.Stop() {
		err = os.ErrDeadlineExceeded
	}
	b.settle(clock.Now()-began, n)
	return n, err
}

// bypassedBody is an HTTP/1 body on a connection whose reads cannot be seen.
type bypassedBody struct {
	io.ReadCloser
	allowance
	conn  *conn
	ended bool // the server then reads for itself, and must have no deadline
}

func (b *bypassedBody) Read(p []byte) (int, error) {
	began := time.Now()
	if !b.ended {
		_ = b.conn.Conn.SetReadDeadline(began.Add(b.left))
	}
	// A chunked body returns only once p is full or its chunk has ended, which must not take a slow link too long.
	n, err := b.ReadCloser.Read(p[:min(len(p), 4<<10)])
	b.ended = err != nil
	b.settle(time.Since(began), n)
	return n, err
}
