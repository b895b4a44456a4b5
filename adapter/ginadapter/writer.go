package ginadapter

import (
	"bufio"
	"io"
	"net"
	"net/http"

	"github.com/gin-gonic/gin"
)

// unwritten is gin's Size before the header is written.
const unwritten = -1

// writer sends what gin's handlers write through the middleware's writer. Like gin's
// own, it holds the status back until the first write, and the last one set wins.
type writer struct {
	gin.ResponseWriter                     // the one that the middleware was given
	next               http.ResponseWriter // the one that it passed on

	status, size int
	chosen       bool // a handler set the status
}

func (w *writer) Unwrap() http.ResponseWriter { return w.next }
func (w *writer) Header() http.Header         { return w.next.Header() }
func (w *writer) Status() int                 { return w.status }
func (w *writer) Size() int                   { return w.size }
func (w *writer) Written() bool               { return w.size != unwritten }

func (w *writer) WriteHeader(status int) {
	if status > 0 && !w.Written() {
		w.status, w.chosen = status, true
	}
}

// WriteHeaderNow does not force gin's own writer: the middleware may yet replace
// the response, as a stale cache does.
func (w *writer) WriteHeaderNow() {
	if !w.Written() {
		w.size = 0
		w.next.WriteHeader(w.status)
	}
}

func (w *writer) Write(p []byte) (int, error) {
	w.WriteHeaderNow()
	n, err := w.next.Write(p)
	w.size += n
	return n, err
}

func (w *writer) WriteString(s string) (int, error) {
	w.WriteHeaderNow()
	n, err := io.WriteString(w.next, s)
	w.size += n
	return n, err
}

func (w *writer) Flush() { _ = w.FlushError() }

func (w *writer) FlushError() error {
	w.WriteHeaderNow()
	return http.NewResponseController(w.next).Flush()
}

func (w *writer) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	if w.Written() || w.status == http.StatusSwitchingProtocols { // gin would drop the header
		w.WriteHeaderNow()
		w.ResponseWriter.WriteHeaderNow()
	}
	conn, buffered, err := http.NewResponseController(w.next).Hijack()
	if err == nil {
		w.size = max(w.size, 0)
	}
	return conn, buffered, err
}

// handOver shows the middleware a status that no write has followed. It keeps quiet
// about the default 200, so that a handler that gave no answer is seen to give none.
func (w *writer) handOver() {
	if !w.Written() && (w.chosen || w.status != http.StatusOK) {
		w.next.WriteHeader(w.status)
	}
}
