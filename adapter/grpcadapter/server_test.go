package grpcadapter_test

import (
	"context"
	"log/slog"
	"net/http"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/scupper-go/scupper/adapter/grpcadapter"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/stack"
	"github.com/scupper-go/scupper/stack/policy"
)

func newStack(t *testing.T, text string, delay time.Duration) *stack.Stack {
	guards := Must(stack.New(stack.Config{Policy: Must(policy.Parse("test.yaml", []byte(text))), DrainDelay: delay, Logger: slog.New(slog.DiscardHandler)}))
	t.Cleanup(func() { guards.Close() })
	return guards
}

// start serves s, and returns a client and a function that drains.
func start(t *testing.T, server *grpcadapter.Server, s service) (client, func() error) {
	pb.RegisterTestServiceServer(server, s)
	ctx, cancel := context.WithCancel(t.Context())
	l, stopped := listen(), make(chan error, 1)
	go func() { stopped <- server.Serve(ctx, l) }()
	return dial(t, l.Addr().String()), func() error { cancel(); return <-stopped }
}

func TestAPolicyAppliesByMethod(t *testing.T) {
	guards := newStack(t, "clients: direct\nlimit: 1/h\nroutes:\n  "+unaryMethod+": {limit: 3/h, user_limit: 1/h}", time.Millisecond)
	user := guards.User(func(r *http.Request) (string, string) { return r.Header.Get("User"), "" })
	c, drain := start(t, grpcadapter.NewServer(guards, grpc.ChainUnaryInterceptor(grpcadapter.UnaryServerInterceptor(user))), service{})
	for _, step := range []struct {
		user      string
		code      codes.Code
		pushbacks int
	}{{"ann", codes.OK, 0}, {"ann", codes.ResourceExhausted, 1}, {"bob", codes.OK, 0}, {"cy", codes.ResourceExhausted, 1}} {
		pushback, err := c.call(codes.OK, "user", step.user)
		Equal(t, step.user, status.Code(err), step.code)
		Equal(t, step.user+"'s pushbacks", len(pushback), step.pushbacks)
	}
	for range 3 {
		Equal(t, "health", Must(c.health()), grpc_health_v1.HealthCheckResponse_SERVING)
	}
	Equal(t, "drain", drain(), nil)
}

func TestPolicyIsCheckedAgainstTheServices(t *testing.T) {
	server := grpcadapter.NewServer(newStack(t, "routes:\n  /grpc.testing.TestService/UnaryCal: {concurrency: 1}", 0))
	pb.RegisterTestServiceServer(server, service{})
	ErrorNames(t, server.Serve(t.Context(), listen()), unaryMethod)
}

func TestDrainFinishesCallsAndEndsStreams(t *testing.T) {
	guards := newStack(t, "routes:\n  "+pb.TestService_FullDuplexCall_FullMethodName+": {stream: true}", time.Millisecond)
	entered, release := make(chan struct{}), make(chan struct{})
	c, drain := start(t, grpcadapter.NewServer(guards), service{unary: func(context.Context) error { close(entered); <-release; return nil }})
	stream := Must(c.FullDuplexCall(t.Context()))
	Equal(t, "echo", exchange(stream, codes.OK), nil)
	watch := Must(grpc_health_v1.NewHealthClient(c.conn).Watch(t.Context(), new(grpc_health_v1.HealthCheckRequest)))
	Must(watch.Recv())
	answered, drained := make(chan codes.Code), make(chan error)
	go func() { answered <- c.code(codes.OK) }()
	<-entered

	go func() { drained <- drain() }()
	_, err := stream.Recv()
	Equal(t, "the stream's end", status.Code(err), codes.Unavailable)
	Equal(t, "health", Must(c.health()), grpc_health_v1.HealthCheckResponse_NOT_SERVING)
	_, err = c.EmptyCall(t.Context(), new(pb.Empty))
	Equal(t, "a late call", status.Code(err), codes.Unavailable)
	close(release)
	Equal(t, "the call in flight", <-answered, codes.OK)
	Equal(t, "drain", <-drained, nil)
}
