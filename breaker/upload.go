package breaker

import (
	"io"
	"net/http"
	"sync/atomic"
)

// timedBody keeps the time spent waiting for an upload out of a call's.
type timedBody struct {
	io.ReadCloser
	call   *call
	closed atomic.Bool // its reader has given it up, as a gRPC server does with a read pending
}

// withTimedBody returns a shallow copy of r, in one allocation with its body. r's own
// must stay: net/http looks at its type to honour Expect: 100-continue.
func withTimedBody(r *http.Request, call *call) *http.Request {
	upload := &struct {
		request http.Request
		body    timedBody
	}{*r, timedBody{ReadCloser: r.Body, call: call}}
	upload.request.Body = &upload.body
	return &upload.request
}

func (b *timedBody) Read(p []byte) (int, error) {
	if b.call.circuit == nil { // it is not being judged
		return b.ReadCloser.Read(p)
	}
	b.call.setUploading(true)
	n, err := b.ReadCloser.Read(p)
	if err != nil && err != io.EOF && !b.closed.Load() { // the client's fault, whatever the answer
		b.call.report(nothing)
	}
	b.call.setUploading(false)
	return n, err
}

func (b *timedBody) Close() error {
	b.closed.Store(true)
	return b.ReadCloser.Close()
}
