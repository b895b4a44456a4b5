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
	if !w.begin() {
		return
	}
	w.ResponseWriter.WriteHeader(status)
	if status >= http.StatusOK || status == http.StatusSwitchingProtocols {
		w.settle(status)
	}
}

func (w *writer) Write(p []byte) (int, error) {
	if !w.begin() {
		return 0, errTakenBack
	}
	w.settle(http.StatusOK)
	if supervisor := w.waiter(len(p)); supervisor != nil {
		supervisor.Pause()
		defer supervisor.Resume()
	}
	return w.ResponseWriter.Write(p)
}

func (w *writer) WriteString(s string) (int, error) {
	if !w.begin() {
		return 0, errTakenBack
	}
	w.settle(http.StatusOK)
	if supervisor := w.waiter(len(s)); supervisor != nil {
		supervisor.Pause()
		defer supervisor.Resume()
	}
	return io.WriteString(w.ResponseWriter, s)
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
	if supervisor := w.waiter(buffered + 1); supervisor != nil {
		if !isFile(src) {
			src = handlersReader{src, supervisor}
		}
		supervisor.Pause()
		defer supervisor.Resume()
	}
	rest, err := io.Copy(w.ResponseWriter, src)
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

func (w *writer) FlushError() error {
	if !w.begin() {
		return errTakenBack
	}
	w.settle(http.StatusOK)
	w.record.facts.markFlushed()
	if supervisor := w.waiter(buffered + 1); supervisor != nil {
		supervisor.Pause()
		defer supervisor.Resume()
	}
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *writer) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	if !w.begin() {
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

// settle records the final status. As in net/http, the first one stands.
func (w *writer) settle(status int) {
	if w.record.status == 0 {
		w.record.status = status
		w.record.facts.notify()
	}
}
