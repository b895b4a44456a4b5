package keyfunc

import (
	"bytes"
	"io"
	"net/http"
)

// maxBody is the most that is read to find an account. A login is far smaller.
const maxBody = 64 << 10

// peekBody returns r's body and leaves it for the handler to read again. It
// reports false if the body is too large, is compressed or could not be read.
func peekBody(r *http.Request) ([]byte, bool) {
	if r.Body == nil || r.Body == http.NoBody {
		return nil, true
	}
	if encoding := firstValue(r.Header, "Content-Encoding"); r.ContentLength > maxBody || encoding != "" && encoding != "identity" {
		return nil, false
	}
	body, ok := r.Body.(*replayedBody)
	if !ok {
		body = &replayedBody{rest: r.Body}
		body.seen, body.err = io.ReadAll(io.LimitReader(r.Body, maxBody+1))
		body.unread.Reset(body.seen)
		r.Body = body
	}
	return body.seen, body.err == nil && len(body.seen) <= maxBody
}

// replayedBody gives the bytes already seen, then the error met or the rest.
type replayedBody struct {
	seen   []byte
	err    error
	unread bytes.Reader
	rest   io.ReadCloser
}

func (b *replayedBody) Read(p []byte) (int, error) {
	switch {
	case b.unread.Len() > 0:
		return b.unread.Read(p)
	case b.err != nil:
		return 0, b.err
	}
	return b.rest.Read(p)
}

func (b *replayedBody) Close() error { return b.rest.Close() }
