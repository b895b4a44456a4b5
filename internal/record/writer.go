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
	record    Record
	layer     *Layer      // nil without an interceptor
	detach    func() bool // nil unless the writer is from Follow
	sent      int32       // is counted only until it is more than buffered
	treatment Treatment
}

func (w *writer) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *writer) WriteHeader(status int) {
	if !w.prepare(status) {
		return
	}
	if w.record.status != 0 && status >= http.StatusBadRequest { // too late for the client, but the body is not whole
		w.spoil()
	}
	if isFinal(status) {
		w.intercept(status)
	}
	if w.treatment != Hold {
		w.ResponseWriter.WriteHeader(status)
	}
	if isFinal(status) {
		w.settle(status)
	}
}

func (w *writer) Write(p []byte) (n int, err error) {
	if !w.beginBody() {
		return 0, errTakenBack
	}
	if w.treatment == Hold {
		return len(p), nil
	}
	if w.record.reply != nil {
		w.scan(p)
	}
	if w.followed() {
		return w.sendPieces(p)
	}
	w.send(len(p), func() { n, err = w.ResponseWriter.Write(p) })
	w.copy(p, err)
	return n, err
}

func (w *writer) WriteString(s string) (n int, err error) {
	if !w.beginBody() {
		return 0, errTakenBack
	}
	if w.needsBytes() {
		return w.Write([]byte(s))
	}
	w.send(len(s), func() { n, err = io.WriteString(w.ResponseWriter, s) })
	return n, err
}

// ReadFrom settles the status with the first bytes, so that a download is not timed
// to its end.
func (w *writer) ReadFrom(src io.Reader) (n int64, err error) {
	defer func() {
		if err != nil {
			w.spoil()
		}
	}()
	if w.record.status == 0 {
		var more bool
		if n, more, err = w.copyHead(src); !more {
			return n, err
		}
	}
	var rest int64
	if w.needsBytes() {
		rest, err = io.Copy(struct{ io.Writer }{w}, src)
		return n + rest, err
	}
	if w.record.supervisor != nil && !isFile(src) {
		src = handlersReader{src, w.record.supervisor}
	}
	w.send(buffered+1, func() { rest, err = io.Copy(w.ResponseWriter, src) })
	return n + rest, err
}

// needsBytes reports whether the whole body must go through Write.
func (w *writer) needsBytes() bool {
	return w.treatment != Pass || w.followed() || w.record.reply != nil
}

// copyHead sends the start of src through Write, which settles the status, and
// reports whether to go on with the rest. net/http takes as much before it uses sendfile.
func (w *writer) copyHead(src io.Reader) (n int64, more bool, err error) {
	const sniffLen = 512
	n, err = io.Copy(struct{ io.Writer }{w}, io.LimitReader(src, sniffLen))
	return n, err == nil && n == sniffLen, err
}

func (w *writer) Flush() { _ = w.FlushError() }

func (w *writer) FlushError() (err error) {
	if !w.beginBody() {
		return errTakenBack
	}
	if w.treatment == Hold {
		return nil
	}
	if w.layer != nil && !w.record.facts.Stream() {
		w.layer.interceptor.Flushing()
	}
	w.noteFlush()
	w.send(buffered+1, func() { err = http.NewResponseController(w.ResponseWriter).Flush() })
	return err
}

func (w *writer) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	if !w.prepare(http.StatusSwitchingProtocols) || w.followed() && !w.detach() {
		return nil, nil, errTakenBack
	}
	conn, stream, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err == nil {
		if w.layer != nil {
			w.treatment = Pass
			w.layer.interceptor.Spoil()
		}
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
	if w.record.status != 0 {
		return true
	}
	if !w.prepare(http.StatusOK) {
		return false
	}
	w.intercept(http.StatusOK)
	w.settle(http.StatusOK)
	return true
}

// settle records the final status. As in net/http, the first one stands.
func (w *writer) settle(status int) {
	if w.record.status == 0 {
		w.record.status = status
		if w.record.facts.call != nil && status == http.StatusOK {
			w.beginReply()
		}
		w.record.facts.notify()
	}
}
