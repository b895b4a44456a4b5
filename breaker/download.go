package breaker

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
)

// judgedBody tells a circuit whether a response's body came whole.
type judgedBody struct {
	io.ReadCloser
	call     *call
	own      call // holds the call, unless its upload does
	ctx      context.Context
	status   int
	endless  bool // it is meant to last until the caller's deadline
	reported atomic.Bool
}

// hasBody reports whether a response can still break off. An upgraded connection cannot,
// and must keep its methods.
func hasBody(response *http.Response) bool {
	if response.Body == nil || response.Body == http.NoBody {
		return false
	}
	_, upgraded := response.Body.(io.Writer)
	return !upgraded
}

// judgeBody follows the body of a call that has begun well. upload is nil unless the call is kept there.
func judgeBody(ctx context.Context, response *http.Response, begun, upload *call) {
	body := &judgedBody{ReadCloser: response.Body, call: upload, ctx: ctx, status: response.StatusCode}
	if upload == nil {
		body.own, body.call = *begun, &body.own
	}
	body.endless = response.ContentLength < 0 && strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream")
	response.Body = body
}

func (b *judgedBody) Read(p []byte) (int, error) {
	late := b.ctx.Err() != nil // the caller spent its own time
	n, err := b.ReadCloser.Read(p)
	if err == nil || b.reported.Swap(true) {
		return n, err
	}
	switch {
	case errors.Is(err, io.EOF), b.endless:
		b.call.complete()
	case late:
		b.call.report(nothing)
	default:
		b.call.end(b.ctx, b.status, err)
	}
	return n, err
}

func (b *judgedBody) Close() error {
	if !b.reported.Swap(true) {
		b.call.complete()
	}
	return b.ReadCloser.Close()
}
