package guard

import (
	"fmt"
	"io"
	"net/http"
	"sync"
)

// AfterBody calls done, once, when a response's body has ended, failed or been
// closed.
func AfterBody(response *http.Response, done func()) {
	if response.Body == nil || response.Body == http.NoBody {
		done()
		return
	}
	body := &watchedBody{ReadCloser: response.Body, done: done}
	if upgraded, ok := response.Body.(io.Writer); ok {
		body.duplex = true
		response.Body = upgradedBody{body, upgraded}
		return
	}
	response.Body = body
}

// CloseBody closes a response's body, which a RoundTripper may have left nil.
func CloseBody(response *http.Response) {
	if response.Body != nil {
		_ = response.Body.Close()
	}
}

type watchedBody struct {
	io.ReadCloser
	duplex bool // the end of one direction is not the end
	once   sync.Once
	done   func()
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !b.duplex {
		b.once.Do(b.done)
	}
	return n, err
}

func (b *watchedBody) Close() error {
	defer b.once.Do(b.done)
	return b.ReadCloser.Close()
}

// upgradedBody is the body of a 101, which must stay writable.
type upgradedBody struct {
	*watchedBody
	io.Writer
}

// CloseWrite passes on a half-close. Like the body that net/http makes, it fails
// with http.ErrNotSupported if the connection has none.
func (b upgradedBody) CloseWrite() error {
	if conn, ok := b.Writer.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return fmt.Errorf("CloseWrite: %w", http.ErrNotSupported)
}

// Replayable reports whether an outgoing request's body can be sent again.
func Replayable(r *http.Request) bool {
	return r.Body == nil || r.Body == http.NoBody || r.GetBody != nil
}
