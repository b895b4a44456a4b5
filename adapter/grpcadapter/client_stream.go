package grpcadapter

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// StreamClientInterceptor is [UnaryClientInterceptor] for streams. A stream holds its place in a bulkhead
// until it ends, and a breaker then judges its code. It is retried only if it could not be opened.
func StreamClientInterceptor(transports ...func(http.RoundTripper) http.RoundTripper) grpc.StreamClientInterceptor {
	guarded := chainTransports(transports)
	return func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
		var opened *clientStream
		response, err := guarded.RoundTrip(newOutgoing(ctx, conn, method, func(ctx context.Context) (*http.Response, error) {
			ctx, cancel := context.WithCancel(ctx)
			s := &clientStream{cancel: cancel}
			stream, err := open(ctx, desc, conn, method, slices.Concat(options, []grpc.CallOption{grpc.OnFinish(s.finish)})...)
			if err != nil {
				defer cancel()
				if ctx.Err() != nil || status.Code(err) == codes.Unavailable {
					return nil, unanswered(ctx, err)
				}
				return nil, err
			}
			s.stream, opened = stream, s
			return newResponse(http.StatusOK, s), nil
		}))
		if err != nil {
			return nil, clientError(err)
		}
		if opened == nil { // a fallback has answered
			if response.Body != nil {
				_ = response.Body.Close()
			}
			return nil, errorFor(response.StatusCode)
		}
		opened.follow(response.Body)
		return opened.stream, nil
	}
}

// clientStream is the body of a stream's response. It is read once, when the stream has ended, which
// tells the guards how.
type clientStream struct {
	stream grpc.ClientStream
	cancel context.CancelFunc

	mu       sync.Mutex
	body     io.ReadCloser // as the guards have wrapped it
	finished bool
	err      error
}

// follow and finish may be called in either order. The second of them ends the body.
func (s *clientStream) follow(body io.ReadCloser) { s.update(func() { s.body = body }) }

func (s *clientStream) finish(err error) { s.update(func() { s.finished, s.err = true, err }) }

func (s *clientStream) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	if s.finished && s.body != nil {
		_, _ = s.body.Read(make([]byte, 1)) // the guards take note of the error
		_ = s.body.Close()
		s.body = nil
	}
}

func (s *clientStream) Read([]byte) (int, error) {
	if statusOf(s.err) < http.StatusInternalServerError || errors.Is(s.err, io.EOF) {
		return 0, io.EOF
	}
	return 0, s.err
}

func (s *clientStream) Close() error {
	s.cancel()
	return nil
}
