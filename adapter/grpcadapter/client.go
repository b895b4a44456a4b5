package grpcadapter

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/scupper-go/scupper/internal/rpc"
)

// UnaryClientInterceptor makes unary calls through transports, outermost first: guards' Transport methods,
// or a stack's. The host is the one in the connection's target. Headers that they add are sent as metadata.
//
// A refused call fails with UNAVAILABLE, and its error holds the [scupper.Rejection]. Any other error is
// the server's own, with its details.
//
// A retrier repeats a call only if no connection could be had for it, if its method declares an
// idempotency_level, or if it has the metadata idempotency-key. It obeys the server's pushback.
func UnaryClientInterceptor(transports ...func(http.RoundTripper) http.RoundTripper) grpc.UnaryClientInterceptor {
	guarded := chainTransports(transports)
	return func(ctx context.Context, method string, message, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		c := &unaryCall{invoke: func(ctx context.Context, more ...grpc.CallOption) error {
			return invoke(ctx, method, message, reply, conn, slices.Concat(options, more)...)
		}}
		r := newOutgoing(ctx, conn, method, c.attempt)
		if isIdempotent(method) {
			r.Method = http.MethodPut // HTTP's word for a write that is safe to repeat
		}
		response, err := guarded.RoundTrip(r)
		if err != nil {
			return clientError(err)
		}
		if response.Body != nil {
			_ = response.Body.Close()
		}
		if response.StatusCode != c.status {
			return errorFor(response.StatusCode)
		}
		return c.err
	}
}

// unaryCall is an outgoing call, and the outcome of its last attempt that was answered.
type unaryCall struct {
	invoke func(context.Context, ...grpc.CallOption) error
	status int
	err    error
}

func (c *unaryCall) attempt(ctx context.Context) (*http.Response, error) {
	var trailer metadata.MD
	var server peer.Peer
	err := c.invoke(ctx, grpc.Trailer(&trailer), grpc.Peer(&server))
	if err != nil && (ctx.Err() != nil || server.Addr == nil && status.Code(err) == codes.Unavailable) {
		return nil, unanswered(ctx, err)
	}
	c.status, c.err = statusOf(err), err
	response := newResponse(c.status, http.NoBody)
	if pushback := trailer[rpc.PushbackKey]; err != nil && pushback != nil {
		response.Header[http.CanonicalHeaderKey(rpc.PushbackKey)] = pushback
	}
	return response, nil
}

// attemptError is the error of an attempt that got no answer. Guards see its cause, and the caller gets err.
type attemptError struct{ err, cause error }

func (e *attemptError) Error() string { return e.err.Error() }

func (e *attemptError) Unwrap() error { return e.cause }

// unanswered returns the error for an attempt whose context ended, or else which had no connection. It is
// what net/http would give.
func unanswered(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return &attemptError{err, ctx.Err()}
	}
	return &attemptError{err, &net.OpError{Op: "dial", Net: "tcp", Err: err}}
}

// clientError returns the gRPC error for that of a round trip.
func clientError(err error) error {
	if attempt, ok := errors.AsType[*attemptError](err); ok {
		return attempt.err
	}
	if refused := refusalIn(err); refused != nil {
		return refused
	}
	if _, ok := status.FromError(err); ok {
		return err
	}
	return status.FromContextError(err).Err()
}
