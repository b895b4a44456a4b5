package breaker

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/scupper-go/scupper/internal/rpc"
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
func judgeBody(r *http.Request, response *http.Response, begun, upload *call) {
	body := &judgedBody{ReadCloser: response.Body, call: upload, ctx: r.Context(), status: response.StatusCode}
	if upload == nil {
		body.own, body.call = *begun, &body.own
	}
	body.endless = response.ContentLength < 0 && strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream")
	response.Body = body
	if p := rpc.Answering(r, response); p != rpc.None {
		response.Body = &replyBody{judgedBody: body, frames: rpc.Frames{Protocol: p}, request: r, response: response}
	}
}

// replyBody is the body of a gRPC or Connect response, which says at its end how the call went.
type replyBody struct {
	*judgedBody
	frames   rpc.Frames
	request  *http.Request
	response *http.Response
}

func (b *replyBody) Read(p []byte) (int, error) {
	late := b.ctx.Err() != nil
	n, err := b.ReadCloser.Read(p)
	b.frames.Scan(p[:n])
	stream := b.frames.Messages > 1
	switch {
	case err == nil && !b.frames.Ended(), b.reported.Swap(true):
	case b.frames.Ended(), errors.Is(err, io.EOF):
		b.call.endWith(b.request, b.frames.Status(b.response.Trailer), stream)
	case b.frames.Messages > 0 && b.ctx.Err() != nil: // a stream may be meant to last until the caller's deadline
		b.call.complete()
	default:
		b.brokeOff(late, err)
	}
	return n, err
}

func (b *judgedBody) Read(p []byte) (int, error) {
	late := b.ctx.Err() != nil // the caller spent its own time
	n, err := b.ReadCloser.Read(p)
	if err == nil || b.reported.Swap(true) {
		return n, err
	}
	if errors.Is(err, io.EOF) || b.endless {
		b.call.complete()
	} else {
		b.brokeOff(late, err)
	}
	return n, err
}

func (b *judgedBody) brokeOff(late bool, err error) {
	if late {
		b.call.report(nothing)
	} else {
		b.call.end(b.ctx, b.status, err)
	}
}

func (b *judgedBody) Close() error {
	if !b.reported.Swap(true) {
		b.call.complete()
	}
	return b.ReadCloser.Close()
}
