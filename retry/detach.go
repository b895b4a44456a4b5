package retry

import (
	"bytes"
	"io"
	"net/http"
	"time"
)

// An error's body is small and comes with its headers. These bound one that is not.
const (
	maxKeptBody = 64 << 10
	maxKeepTime = 250 * time.Millisecond
)

// detach moves a response's body into memory. That frees its connection and any
// permit for the next attempt, and leaves it readable in case that attempt is
// refused. A body that had to be cut short ends with io.ErrUnexpectedEOF.
func detach(response *http.Response) {
	body := response.Body
	if body == nil {
		return
	}
	timer := time.AfterFunc(maxKeepTime, func() { _ = body.Close() })
	data, err := io.ReadAll(io.LimitReader(body, maxKeptBody+1))
	inTime := timer.Stop()
	if inTime {
		_ = body.Close()
	}
	response.Body = &keptBody{*bytes.NewReader(data), err != nil || len(data) > maxKeptBody || !inTime}
}

type keptBody struct {
	data bytes.Reader
	cut  bool
}

func (b *keptBody) Read(p []byte) (int, error) {
	n, err := b.data.Read(p)
	if err != nil && b.cut {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

func (*keptBody) Close() error { return nil }
