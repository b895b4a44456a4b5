package degrade

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/record"
)

// writer passes a response through. It copies one that is to be kept, and holds back
// an error for which there is a stale response.
type writer struct {
	http.ResponseWriter
	visit
	before []field // the headers that were set further out

	status  int
	copier  *copier
	standIn *entry // is to be sent in place of what the handler writes
	now     time.Duration

	// These are set by a Cache further in, which takes over.
	delegated bool
	hidden    string // the cause of its stale response

	stream, returned bool
	flushed          time.Duration // when it first was, if anything is measuring
}

var writers = sync.Pool{New: func() any { return new(writer) }}

func (w *writer) wrap(inner http.ResponseWriter) {
	w.ResponseWriter = inner
	h := inner.Header()
	if !isRead(w.request.Method) {
		h = nil
	}
	// The names are mostly those of the writer's last request, and looking them up costs
	// much less than ranging over the map.
	same := len(h) == len(w.before)
	for i := 0; same && i < len(h); i++ {
		w.before[i].values, same = h[w.before[i].name]
	}
	if !same {
		clear(w.before)
		w.before = w.before[:0]
		for name, values := range h {
			w.before = append(w.before, field{name: name, values: values})
		}
	}
}

// outerWriter finds the writer of a Handler further out, or returns nil.
func outerWriter(w http.ResponseWriter) *writer {
	for {
		switch wrapper := w.(type) {
		case *writer:
			return wrapper
		case interface{ Unwrap() http.ResponseWriter }:
			w = wrapper.Unwrap()
		default:
			return nil
		}
	}
}

func (w *writer) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *writer) WriteHeader(status int) {
	if w.status == 0 && (status >= http.StatusOK || status == http.StatusSwitchingProtocols) {
		w.settle(status)
	} else if status >= http.StatusBadRequest { // too late for the client, but the body is not whole
		w.abandon()
	}
	if w.standIn == nil {
		w.ResponseWriter.WriteHeader(status)
	}
}

// settle acts on the final status, before anything has left.
func (w *writer) settle(status int) {
	w.status = status
	switch {
	case w.delegated && !isWrite(w.request.Method):
	case isError(status):
		w.standIn, w.now = w.byError()
	default:
		w.copier = w.answered(status, w.Header(), w.before)
	}
	if w.copier == nil {
		w.land()
	}
}

func (w *writer) Write(p []byte) (int, error) {
	if w.status == 0 {
		w.settle(http.StatusOK)
	}
	if w.standIn != nil {
		return len(p), nil
	}
	n, err := w.ResponseWriter.Write(p)
	if w.copier != nil && (err != nil || !w.copier.write(p)) {
		w.abandon()
	}
	return n, err
}

func (w *writer) abandon() {
	if w.copier != nil {
		w.copier.drop()
		w.copier = nil
	}
	w.land()
}

// ReadFrom keeps sendfile working for responses that are not being copied.
func (w *writer) ReadFrom(src io.Reader) (n int64, err error) {
	defer func() {
		if err != nil {
			w.abandon()
		}
	}()
	if w.status == 0 {
		var more bool
		if n, more, err = record.CopyHead(w, src); !more {
			return n, err
		}
	}
	var dst io.Writer = w.ResponseWriter
	if w.copier != nil || w.standIn != nil {
		dst = struct{ io.Writer }{w}
	}
	rest, err := io.Copy(dst, src)
	return n + rest, err
}

func (w *writer) Flush() { _ = w.FlushError() }

func (w *writer) FlushError() error {
	if w.status == 0 {
		w.settle(http.StatusOK)
	}
	if w.standIn != nil {
		return nil
	}
	if !w.stream && len(w.ladder.automatic.gauges) > 0 && !scupper.RecordOf(w).Stream() {
		w.flushed = w.ladder.now()
	}
	w.stream = true
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *writer) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err == nil {
		w.status, w.stream, w.standIn = http.StatusSwitchingProtocols, true, nil
		w.abandon()
	}
	return conn, buffered, err
}

// CloseNotify is here for gin, which asserts it without checking.
func (w *writer) CloseNotify() <-chan bool {
	if notifier, ok := w.ResponseWriter.(interface{ CloseNotify() <-chan bool }); ok {
		return notifier.CloseNotify()
	}
	return nil
}

// finish completes a response whose handler has returned.
func (w *writer) finish() {
	w.returned = true
	if w.status == 0 {
		switch err := w.request.Context().Err(); {
		case err == nil, isWrite(w.request.Method):
			w.settle(http.StatusOK)
		case err == context.DeadlineExceeded: // it wrote nothing because it was cut short
			w.settle(http.StatusGatewayTimeout)
		}
	}
	switch {
	case w.standIn != nil:
		h := w.Header()
		closing := h["Connection"]
		clear(h)
		for _, f := range w.before {
			h[f.name] = f.values
		}
		if closing != nil {
			h["Connection"] = closing
		}
		w.serve(w.ResponseWriter, w.standIn, w.now, w.ladder.afterError(w.status), byError)
	case w.copier != nil && w.request.Context().Err() == nil && !unfit(w.Header()):
		if record := scupper.RecordOf(w); record.Rejection() == nil && !record.Late() {
			w.copier.keep()
		}
	}
}

// recycle is called however the handler ended.
func (w *writer) recycle() {
	w.abandon()
	if !w.stream { // a stream's goroutines may outlive the handler
		before := w.before
		for i := range before {
			before[i].values = nil
		}
		*w = writer{}
		w.before = before
		writers.Put(w)
	}
}
