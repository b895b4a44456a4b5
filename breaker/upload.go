package breaker

import (
	"io"
	"net/http"
)

// timedBody keeps the time spent waiting for an upload out of a call's.
type timedBody struct {
	io.ReadCloser
	call *call
}

// withTimedBody returns a shallow copy of r, in one allocation with its body. r's own
// must stay: net/http looks at its type to honour Expect: 100-continue.
func withTimedBody(r *http.Request, call *call) *http.Request {
	upload := &struct {
		request http.Request
		body    timedBody
	}{*r, timedBody{r.Body, call}}
	upload.request.Body = &upload.body
	return &upload.request
}

func (b *timedBody) Read(p []byte) (int, error) {
	if b.call.circuit == nil { // it is not being judged
		return b.ReadCloser.Read(p)
	}
	b.call.setUploading(true)
	n, err := b.ReadCloser.Read(p)
	if err != nil && err != io.EOF { // the client's fault, whatever the answer
		b.call.report(nothing)
	}
	b.call.setUploading(false)
	return n, err
}
