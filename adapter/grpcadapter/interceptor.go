package grpcadapter

import (
	"context"
	"net/http"

	"google.golang.org/grpc"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/memo"
	"github.com/scupper-go/scupper/keyfunc"
)

// UnaryServerInterceptor runs unary calls through net/http middleware, outermost first: guards' Handler
// methods, or a stack's User.
//
// A refused call fails with RESOURCE_EXHAUSTED if its client asked too often, and otherwise with
// UNAVAILABLE. Its trailer grpc-retry-pushback-ms says when to retry. A handler whose error holds a
// [scupper.Rejection], say from an outgoing call, is answered for in the same way, and has not failed.
//
// The handler gets the context that the middleware passes on, and their changes to the request's header
// show in its metadata. What they write to the response's header and body is not sent. They must not change
// a header's values in place, nor keep the request once they return.
func UnaryServerInterceptor(middleware ...func(http.Handler) http.Handler) grpc.UnaryServerInterceptor {
	guarded := chain(middleware)
	return func(ctx context.Context, message any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		return serveUnary(ctx, guarded, message, info, handler)
	}
}

// StreamServerInterceptor is [UnaryServerInterceptor] for streams. A stream is one request, however many
// messages it has. The time that it spends waiting for its client is not held against the server.
func StreamServerInterceptor(middleware ...func(http.Handler) http.Handler) grpc.StreamServerInterceptor {
	guarded := chain(middleware)
	return func(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
		return serveStream(guarded, service, stream, info, handler)
	}
}

func chain(middleware []func(http.Handler) http.Handler) http.Handler {
	return scupper.Chain(middleware...)(memo.Beside(nil).Handler(resume))
}

func serveUnary(ctx context.Context, guarded http.Handler, message any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	c := calls.Get().(*call)
	c.describe(ctx, info.FullMethod, info.FullMethod)
	c.unary, c.message = handler, message
	return c.serve(ctx, guarded)
}

func serveStream(guarded http.Handler, service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	route := info.FullMethod
	if service == nil && info.IsClientStream && info.IsServerStream { // the unknown service handler, whose method is any text
		route = keyfunc.Unmatched
	}
	ctx, c := stream.Context(), newCall()
	c.describe(ctx, info.FullMethod, route)
	c.stream = &serverStream{ServerStream: stream, handler: func(s grpc.ServerStream) error { return handler(service, s) }}
	c.request.Body, c.request.ContentLength = messages{c.stream}, -1
	_, err := c.serve(ctx, guarded)
	return err
}
