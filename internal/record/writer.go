package record

import (
	"bufio"
	"io"
	"net"
	"net/http"
)

// writer fills in a Record as the response is written. It has the optional
// methods itself, because code that asserts a type does not follow Unwrap.
type writer struct {
	http.ResponseWriter
	record Record
	sent   int
}

func (w *writer) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *writer) WriteHeader(status int) {
	if !w.prepare(status) {
		return
	}
	w.ResponseWriter.WriteHeader(status)
	if isFinal(status) {
		w.settle(status)
	}
}

func (w *writer) Write(p []byte) (n int, err error) {
	if !w.beginBody() {
		return 0, errTakenBack
	}
	w.send(len(p), func() { n, err = w.ResponseWriter.Write(p) })
	return n, err
}

func (w *writer) WriteString(s string) (n int, err error) {
	if !w.beginBody() {
		return 0, errTakenBack
	}
	w.send(len(s), func() { n, err = io.WriteString(w.ResponseWriter, s) })
	return n, err
}

// ReadFrom settles the status with the first bytes, so that a download is not timed
// to its end.
func (w *writer) ReadFrom(src io.Reader) (n int64, err error) {
	if w.record.status == 0 {
		var more bool
		if n, more, err = CopyHead(w, src); !more {
			return n, err
		}
	}
	if w.record.supervisor != nil && !isFile(src) {
		src = handlersReader{src, w.record.supervisor}
	}
	var rest int64
	w.send(buffered+1, func() { rest, err = io.Copy(w.ResponseWriter, src) })
	return n + rest, err
}

// CopyHead sends the start of src through w's Write, which settles a wrapper's status, and
// reports whether to go on with the rest. net/http takes as much before it uses sendfile.
func CopyHead(w io.Writer, src io.Reader) (n int64, more bool, err error) {
	const sniffLen = 512
	n, err = io.Copy(struct{ io.Writer }{w}, io.LimitReader(src, sniffLen))
	return n, err == nil && n == sniffLen, err
}

func (w *writer) Flush() { _ = w.FlushError() }

func (w *writer) FlushError() (err error) {
	if !w.beginBody() {
		return errTakenBack
	}
	w.record.facts.markFlushed()
	w.send(buffered+1, func() { err = http.NewResponseController(w.ResponseWriter).Flush() })
	return err
}

func (w *writer) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	if !w.prepare(http.StatusSwitchingProtocols) {
		return nil, nil, errTakenBack
	}
	conn, stream, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err == nil {
		w.settle(http.StatusSwitchingProtocols)
		w.record.facts.MarkStream()
	}
	return conn, stream, err
}

// CloseNotify is here for gin, which asserts it without checking.
func (w *writer) CloseNotify() <-chan bool {
	if notifier, ok := w.ResponseWriter.(interface{ CloseNotify() <-chan bool }); ok {
		return notifier.CloseNotify()
	}
	return nil
}

func isFinal(status int) bool {
	return status >= http.StatusOK || status == http.StatusSwitchingProtocols
}

// prepare readies the headers for a status, and reports whether it may be sent.
func (w *writer) prepare(status int) bool {
	rec := &w.record
	if rec.status != 0 {
		return true
	}
	if rec.supervisor != nil && !rec.supervisor.Begin() {
		return false
	}
	if rec.hook != nil && isFinal(status) {
		rec.hook.SetHeaders(status, w.Header())
	}
	return true
}

// beginBody settles on 200 if no status has been written, and reports whether the body may be sent.
func (w *writer) beginBody() bool {
	if !w.prepare(http.StatusOK) {
		return false
	}
	w.settle(http.StatusOK)
	return true
}

// settle records the final status. As in net/http, the first one stands.
func (w *writer) settle(status int) {
	if w.record.status == 0 {
		w.record.status = status
		w.record.facts.notify()
	}
}
