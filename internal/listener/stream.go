package listener

import (
	"net/http"
	"sync"
	"time"
)

const (
	// streamPiece is how much an HTTP/2 client must take to be making progress. It is one frame.
	streamPiece = 16 << 10

	// streamBuffer is how much of a response net/http takes without waiting for the client.
	streamBuffer = 2 << 10
)

// watchStreams resets an HTTP/2 response that makes no progress for the time stall. Its client may
// keep the socket moving and withhold flow-control credit, which the connection's watch cannot see.
func watchStreams(next http.Handler, stall time.Duration) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor != 2 {
			next.ServeHTTP(w, r)
			return
		}
		stream := &streamWriter{ResponseWriter: w, stall: stall}
		next.ServeHTTP(stream, r)
		stream.finish()
	})
}

type streamWriter struct {
	http.ResponseWriter
	stall   time.Duration
	written int

	mu          sync.Mutex
	timer       *time.Timer
	waiting     bool // a write or flush is under way, so the writer is still valid
	ownDeadline bool // the program has set one, which replaces the watch
}

func (w *streamWriter) Write(p []byte) (sent int, err error) {
	w.written = min(w.written+len(p), streamBuffer+1)
	if w.written <= streamBuffer {
		return w.ResponseWriter.Write(p)
	}
	defer w.endWait()
	for {
		w.beginWait()
		n, err := w.ResponseWriter.Write(p[sent:min(sent+streamPiece, len(p))])
		sent += n
		if err != nil || n == 0 || sent == len(p) {
			return sent, err
		}
	}
}

func (w *streamWriter) Flush() { _ = w.FlushError() }

func (w *streamWriter) FlushError() error {
	w.beginWait()
	defer w.endWait()
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *streamWriter) SetWriteDeadline(t time.Time) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ownDeadline = !t.IsZero()
	return w.setDeadline(t)
}

// CloseNotify is here for gin, which asserts it without checking.
func (w *streamWriter) CloseNotify() <-chan bool {
	if notifier, ok := w.ResponseWriter.(interface{ CloseNotify() <-chan bool }); ok {
		return notifier.CloseNotify()
	}
	return nil
}

func (w *streamWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *streamWriter) setDeadline(t time.Time) error {
	return http.NewResponseController(w.ResponseWriter).SetWriteDeadline(t)
}

func (w *streamWriter) beginWait() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waiting = true
	if w.timer == nil {
		w.timer = time.AfterFunc(w.stall, w.reset)
	} else {
		w.timer.Reset(w.stall)
	}
}

func (w *streamWriter) endWait() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waiting = false
	w.timer.Stop()
}

func (w *streamWriter) reset() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.waiting && !w.ownDeadline {
		_ = w.setDeadline(time.Unix(1, 0)) // a failure shows in the write
	}
}

// finish bounds the sending of what net/http still holds when the handler returns.
func (w *streamWriter) finish() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.written > 0 && !w.ownDeadline {
		_ = w.setDeadline(time.Now().Add(w.stall))
	}
}
