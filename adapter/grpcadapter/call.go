package grpcadapter

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/record"
	"github.com/scupper-go/scupper/internal/rpc"
	"github.com/scupper-go/scupper/shed"
)

// call is an incoming call on its way through the middleware. It holds their request, and is their
// ResponseWriter.
type call struct {
	request  http.Request
	url      url.URL
	metadata headerView
	header   http.Header
	status   int // as it left the middleware

	// getBody is the request's GetBody, by which resume finds the call. That survives a middleware that
	// replaces the writer or the context, and costs no allocation as a context value would.
	getBody func() (io.ReadCloser, error)

	unary   grpc.UnaryHandler
	message any
	stream  *serverStream // nil if the call is unary

	mu     sync.Mutex // held while the handler runs, which a middleware may do on another goroutine
	closed bool       // the handler may no longer be started
	result result
}

// result is what the handler returned.
type result struct {
	reply  any
	err    error
	status int // as the middleware was told; zero if the handler has not returned
}

func newCall() *call {
	c := &call{header: http.Header{}}
	body := &handle{http.NoBody, c}
	c.getBody = func() (io.ReadCloser, error) { return body, nil }
	return c
}

// handle is an empty body that leads to its call.
type handle struct {
	io.ReadCloser
	call *call
}

var calls = sync.Pool{New: func() any { return newCall() }}

// describe fills in the request.
func (c *call) describe(ctx context.Context, method, route string) {
	c.metadata.show(incoming(ctx))
	from := connectionOf(ctx)
	r := &c.request
	*r = *blankRequest.WithContext(ctx)
	c.url = url.URL{Path: method}
	r.URL, r.RequestURI, r.Pattern, r.GetBody = &c.url, method, route, c.getBody
	r.Header, r.Host, r.RemoteAddr, r.TLS = c.metadata.header, c.metadata.authority, from.address, from.tls
	if rpc.IsHealthMethod(method) { // guards know a probe by its path and its content type
		r.Header.Set("Content-Type", "application/grpc")
	}
}

var blankRequest = http.Request{Method: http.MethodPost, Proto: "HTTP/2.0", ProtoMajor: 2, Body: http.NoBody}

// serve passes the call through guarded, which ends in resume, and returns the answer for the client.
func (c *call) serve(ctx context.Context, guarded http.Handler) (any, error) {
	w, rec, loan := record.Borrow(c)
	rec.Facts().Route = c.request.Pattern
	aborted := serveOrAbort(guarded, w, &c.request)

	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()

	var rej *scupper.Rejection
	if rec.Facts().Rejection != nil {
		rej = (*scupper.Record)(rec).Rejection()
	}
	reply, err := c.answer(ctx, rej, aborted)
	// Otherwise a middleware's goroutine may still hold the request.
	if c.stream == nil && !aborted && (c.result.status != 0 && c.result.status == c.status || rej != nil) {
		loan.Return()
		c.recycle()
	}
	return reply, err
}

// serveOrAbort reports whether the response was broken off in the way that net/http allows.
func serveOrAbort(h http.Handler, w http.ResponseWriter, r *http.Request) (aborted bool) {
	defer func() {
		if aborted {
			record.ForgiveAbort(recover())
		}
	}()
	aborted = true
	h.ServeHTTP(w, r)
	return false
}

// answer returns the handler's own result, unless the middleware has put another in its place.
func (c *call) answer(ctx context.Context, rej *scupper.Rejection, aborted bool) (any, error) {
	own := c.result
	switch {
	case rej != nil:
		if inner := refusalIn(own.err); inner == nil || !inner.announced {
			_ = grpc.SetTrailer(ctx, metadata.MD{rpc.PushbackKey: {rpc.Pushback(rej.RetryAfter)}}) // a client that has gone needs none
		}
		return nil, &refusal{rejection: rej, announced: true}
	case aborted && own.err == nil:
		return nil, errorFor(http.StatusInternalServerError)
	case own.status != 0 && (c.status == own.status || c.status < http.StatusBadRequest):
		return own.reply, own.err
	}
	return nil, errorFor(c.status)
}

func (c *call) recycle() {
	if len(c.header) > 0 {
		clear(c.header)
	}
	c.status, c.unary, c.message, c.closed, c.result = 0, nil, nil, false, result{}
	calls.Put(c)
}

// resume is the end of every chain of middleware. It runs the call's handler, and tells them its outcome.
func resume(w http.ResponseWriter, r *http.Request) {
	c := callOf(r)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return
	}
	c.closed = true

	var own result
	ctx := c.metadata.handlerContext(r)
	if c.stream != nil {
		own.err = c.stream.run(ctx, w, r.Body)
	} else {
		own.reply, own.err = c.unary(ctx, c.message)
	}
	own.status = statusOf(own.err)
	if own.err != nil {
		if refused := refusalOf(ctx, own.err); refused != nil {
			scupper.RecordOf(w).SetRejection(refused.rejection)
			own.status = refused.status()
		}
	}
	c.result = own
	switch {
	case c.stream == nil || !c.stream.begun:
		w.WriteHeader(own.status)
	case own.status >= http.StatusInternalServerError:
		panic(http.ErrAbortHandler) // HTTP has no other way to fail a response that has begun
	}
}

// refusalOf returns the refusal that ended a handler: one that it passes on, or the end of a drain.
func refusalOf(ctx context.Context, err error) *refusal {
	if errors.Is(context.Cause(ctx), shed.ErrDraining) {
		return &refusal{rejection: &scupper.Rejection{Reason: scupper.ReasonDraining, RetryAfter: 1}} // another instance can take it at once
	}
	return refusalIn(err)
}

func callOf(r *http.Request) *call {
	if r.GetBody != nil {
		body, _ := r.GetBody()
		if h, ok := body.(*handle); ok {
			return h.call
		}
	}
	panic("grpcadapter: a middleware passed on a request that is no copy of the one it was given")
}

// Header implements [http.ResponseWriter]. Nothing in it is sent.
func (c *call) Header() http.Header { return c.header }

// WriteHeader implements [http.ResponseWriter].
func (c *call) WriteHeader(status int) {
	if c.status == 0 && status >= http.StatusOK {
		c.status = status
	}
}

// Write implements [http.ResponseWriter]. A body written by a middleware is dropped.
func (c *call) Write(p []byte) (int, error) {
	c.WriteHeader(http.StatusOK)
	return len(p), nil
}

// Flush implements [http.Flusher]. It sends the message that a stream has ready.
func (c *call) Flush() {
	c.WriteHeader(http.StatusOK)
	if c.stream != nil {
		c.stream.sending.run()
	}
}
