package grpcadapter

import (
	"context"
	"io"
	"net/http"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
)

// serverStream is the stream that a handler gets. It receives each message within a read of the request's
// body, and sends each within a flush of the response. So the guards know which time is the client's,
// and see a stream's progress, just as they do over HTTP.
type serverStream struct {
	grpc.ServerStream
	handler func(grpc.ServerStream) error
	ctx     context.Context

	body      io.Reader
	scratch   [messageWeight]byte
	receiving transfer

	mu           sync.Mutex // the writer is for one goroutine at a time
	writer       http.ResponseWriter
	sending      transfer
	begun, ended bool
}

// messageWeight is how many bytes of a body one message counts as. It is enough for a bulkhead to see progress.
const messageWeight = 256

// transfer is the sending or receiving of one message, which waits to be run from inside the middleware.
type transfer struct{ pending atomic.Pointer[func()] }

// run runs the pending transfer, and reports whether there was one.
func (t *transfer) run() bool {
	move := t.pending.Swap(nil)
	if move != nil {
		(*move)()
	}
	return move != nil
}

// through returns the result of move, having called pass so that it may be run from there. A middleware
// need not pass a read or a flush on, and then move is run here, unless ctx has ended.
func (t *transfer) through(ctx context.Context, pass func(), move func() error) error {
	done := make(chan error, 1)
	t.pending.Store(new(func() { done <- move() }))
	pass()
	if err := ctx.Err(); err != nil && t.pending.Swap(nil) != nil {
		return status.FromContextError(err).Err()
	}
	t.run()
	return <-done
}

func (s *serverStream) run(ctx context.Context, w http.ResponseWriter, body io.Reader) error {
	s.ctx, s.body, s.writer = ctx, body, w
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.ended = true
	}()
	return s.handler(s)
}

func (s *serverStream) Context() context.Context { return s.ctx }

func (s *serverStream) RecvMsg(m any) error {
	read := func() { _, _ = s.body.Read(s.scratch[:]) } // the message's own error is the one that counts
	return s.receiving.through(s.ctx, read, func() error {
		return s.interruptibly(func() error { return s.ServerStream.RecvMsg(m) })
	})
}

func (s *serverStream) SendMsg(m any) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return s.ServerStream.SendMsg(m)
	}
	s.begun = true
	flush := func() { _ = http.NewResponseController(s.writer).Flush() } // as for a read
	return s.sending.through(s.ctx, flush, func() error {
		return s.interruptibly(func() error { return s.ServerStream.SendMsg(m) })
	})
}

// interruptibly gives up on move when a guard ends the context. grpc-go watches only the stream's own,
// so a silent client could otherwise outlast a deadline or a drain. The move ends when the handler returns.
func (s *serverStream) interruptibly(move func() error) error {
	ended := s.ctx.Done()
	if ended == s.ServerStream.Context().Done() {
		return move()
	}
	if s.ctx.Err() == nil {
		done := make(chan error, 1)
		go func() { done <- move() }()
		select {
		case err := <-done:
			return err
		case <-ended:
		}
	}
	return status.FromContextError(s.ctx.Err()).Err()
}

// messages is the body of a stream's request. It is empty to any reader but RecvMsg.
type messages struct{ stream *serverStream }

func (m messages) Read(p []byte) (int, error) {
	if !m.stream.receiving.run() {
		return 0, io.EOF
	}
	return len(p), nil
}

func (messages) Close() error { return nil }
