package grpcadapter_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/scupper-go/scupper/adapter/grpcadapter"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/ratelimit"
)

type (
	middleware = func(http.Handler) http.Handler
	transport  = func(http.RoundTripper) http.RoundTripper
)

const unaryMethod = pb.TestService_UnaryCall_FullMethodName

// service fails with the code that a message asks for. Its stream echoes until then.
type service struct {
	pb.UnimplementedTestServiceServer
	unary func(context.Context) error // nil does nothing
}

func (s service) UnaryCall(ctx context.Context, r *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	if s.unary != nil {
		if err := s.unary(ctx); err != nil {
			return nil, err
		}
	}
	return &pb.SimpleResponse{Payload: r.GetPayload()}, asked(r.GetResponseStatus())
}

func (service) EmptyCall(context.Context, *pb.Empty) (*pb.Empty, error) { return new(pb.Empty), nil }

func (service) FullDuplexCall(stream pb.TestService_FullDuplexCallServer) error {
	for {
		r, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = asked(r.GetResponseStatus())
		}
		if err == nil {
			err = stream.Send(&pb.StreamingOutputCallResponse{Payload: r.GetPayload()})
		}
		if err != nil {
			return err
		}
	}
}

func asked(s *pb.EchoStatus) error { return status.Error(codes.Code(s.GetCode()), "as asked") }

func register(server grpc.ServiceRegistrar, s service) {
	pb.RegisterTestServiceServer(server, s)
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
}

func listen() net.Listener { return Must(net.Listen("tcp", "127.0.0.1:0")) }

// serve starts a server behind guards, and returns its address.
func serve(t *testing.T, s service, guards ...middleware) string {
	server, l := grpc.NewServer(
		grpc.UnaryInterceptor(grpcadapter.UnaryServerInterceptor(guards...)),
		grpc.StreamInterceptor(grpcadapter.StreamServerInterceptor(guards...)),
	), listen()
	register(server, s)
	go func() { _ = server.Serve(l) }()
	t.Cleanup(server.Stop)
	return l.Addr().String()
}

type client struct {
	pb.TestServiceClient
	conn *grpc.ClientConn
	t    *testing.T
}

func dial(t *testing.T, address string, guards ...transport) client {
	options := []grpc.DialOption{grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy()}
	if len(guards) > 0 {
		options = append(options, grpc.WithUnaryInterceptor(grpcadapter.UnaryClientInterceptor(guards...)),
			grpc.WithStreamInterceptor(grpcadapter.StreamClientInterceptor(guards...)))
	}
	conn := Must(grpc.NewClient("passthrough:///"+address, options...))
	t.Cleanup(func() { conn.Close() })
	return client{pb.NewTestServiceClient(conn), conn, t}
}

// call asks for a code, and returns the pushback and the error.
func (c client) call(code codes.Code, pairs ...string) ([]string, error) {
	var trailer metadata.MD
	ctx, cancel := context.WithTimeout(metadata.AppendToOutgoingContext(c.t.Context(), pairs...), time.Minute)
	defer cancel()
	_, err := c.UnaryCall(ctx, &pb.SimpleRequest{ResponseStatus: &pb.EchoStatus{Code: int32(code)}}, grpc.Trailer(&trailer))
	return trailer["grpc-retry-pushback-ms"], err
}

func (c client) code(code codes.Code, pairs ...string) codes.Code {
	_, err := c.call(code, pairs...)
	return status.Code(err)
}

func (c client) health() (grpc_health_v1.HealthCheckResponse_ServingStatus, error) {
	reply, err := grpc_health_v1.NewHealthClient(c.conn).Check(c.t.Context(), new(grpc_health_v1.HealthCheckRequest))
	return reply.GetStatus(), err
}

// exchange sends a message that asks for a code, and returns the error in receiving the answer.
func exchange(stream pb.TestService_FullDuplexCallClient, code codes.Code) error {
	_ = stream.Send(&pb.StreamingOutputCallRequest{ResponseStatus: &pb.EchoStatus{Code: int32(code)}}) // Recv has the error
	_, err := stream.Recv()
	return err
}

// failStream has one message echoed, and then asks for a code.
func (c client) failStream(code codes.Code) codes.Code {
	stream, err := c.FullDuplexCall(c.t.Context())
	if err == nil {
		err = exchange(stream, codes.OK)
	}
	if err == nil {
		err = exchange(stream, code)
	}
	return status.Code(err)
}

func limiting(rule ratelimit.Rule, count int) *ratelimit.Limiter {
	rule.Name, rule.Limit = "rule", ratelimit.Limit{Count: count, Per: time.Hour}
	return Must(ratelimit.New(ratelimit.Config{Rules: []ratelimit.Rule{rule}}))
}

// opens reports whether a hundred calls that end with a code open a breaker.
func opens(call func(codes.Code) codes.Code, code codes.Code) bool {
	for range 100 {
		if got := call(code); got != code {
			return got == codes.Unavailable
		}
	}
	return false
}
