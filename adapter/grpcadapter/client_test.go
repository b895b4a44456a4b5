package grpcadapter_test

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/scupper-go/scupper"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/retry"
)

// retrying returns a retrier, and a count of the attempts that it makes.
func retrying() (transport, *atomic.Int32) {
	attempts, retrier := new(atomic.Int32), Must(retry.New(retry.Config{BaseDelay: time.Millisecond}))
	return func(next http.RoundTripper) http.RoundTripper {
		return retrier.Transport(RoundTripper(func(r *http.Request) (*http.Response, error) {
			attempts.Add(1)
			return next.RoundTrip(r)
		}))
	}, attempts
}

func TestOnlySafeCallsAreRetried(t *testing.T) {
	address := serve(t, service{unary: func(ctx context.Context) error {
		return grpc.SetTrailer(ctx, metadata.MD{"grpc-retry-pushback-ms": metadata.ValueFromIncomingContext(ctx, "pushback")})
	}})
	for name, c := range map[string]struct {
		code     codes.Code
		pairs    []string
		attempts int32
	}{
		"it may have run":    {codes.Unavailable, nil, 1},
		"it has a key":       {codes.Unavailable, []string{"idempotency-key", "1"}, 3},
		"it is a mistake":    {codes.NotFound, []string{"idempotency-key", "1"}, 1},
		"a short pushback":   {codes.Unavailable, []string{"idempotency-key", "1", "pushback", "1"}, 3},
		"a long pushback":    {codes.Unavailable, []string{"idempotency-key", "1", "pushback", "3600000"}, 1},
		"a pushback of none": {codes.Unavailable, []string{"idempotency-key", "1", "pushback", "-1"}, 1},
	} {
		retrier, attempts := retrying()
		_, err := dial(t, address, retrier).call(c.code, c.pairs...)
		Equal(t, name+": error", err.Error(), status.Error(c.code, "as asked").Error())
		Equal(t, name+": attempts", attempts.Load(), c.attempts)
	}
}

func init() {
	empty := new(".grpc.testing.Empty")
	file := Must(protodesc.NewFile(&descriptorpb.FileDescriptorProto{
		Name: new("shop.proto"), Package: new("shop"), Dependency: []string{"grpc/testing/empty.proto"},
		Service: []*descriptorpb.ServiceDescriptorProto{{Name: new("Catalog"), Method: []*descriptorpb.MethodDescriptorProto{{
			Name: new("Get"), InputType: empty, OutputType: empty,
			Options: &descriptorpb.MethodOptions{IdempotencyLevel: descriptorpb.MethodOptions_NO_SIDE_EFFECTS.Enum()},
		}}}},
	}, protoregistry.GlobalFiles))
	Must(0, protoregistry.GlobalFiles.RegisterFile(file))
}

func TestMethodDeclaredIdempotentIsRetried(t *testing.T) {
	server, l := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		if metadata.ValueFromIncomingContext(stream.Context(), "retry-attempt") == nil {
			return status.Error(codes.Unavailable, "not yet")
		}
		return stream.SendMsg(new(pb.Empty))
	})), listen()
	go func() { _ = server.Serve(l) }()
	defer server.Stop()
	retrier, attempts := retrying()
	Equal(t, "error", dial(t, l.Addr().String(), retrier).conn.Invoke(t.Context(), "/shop.Catalog/Get", new(pb.Empty), new(pb.Empty)), nil)
	Equal(t, "attempts", attempts.Load(), 2)
}

func TestCallWithNoConnectionIsRetried(t *testing.T) {
	l := listen()
	defer l.Close()
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			conn.Close()
		}
	}()
	retrier, attempts := retrying()
	c := dial(t, l.Addr().String(), retrier)
	Equal(t, "unary", c.code(codes.OK), codes.Unavailable)
	Equal(t, "attempts", attempts.Swap(0), 3)
	Equal(t, "stream", c.failStream(codes.OK), codes.Unavailable)
	Equal(t, "attempts", attempts.Load(), 3)
}

func TestRefusedCallHoldsTheRejection(t *testing.T) {
	c := dial(t, serve(t, service{}), limiting(ratelimit.Rule{}, 1).Transport)
	Equal(t, "first", c.code(codes.OK), codes.OK)
	_, err := c.call(codes.OK)
	Equal(t, "code", status.Code(err), codes.Unavailable)
	Equal(t, "reason", ReasonOf(err), scupper.ReasonRateLimited)
}
