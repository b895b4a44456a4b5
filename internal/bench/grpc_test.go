package bench

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"github.com/failsafe-go/failsafe-go/failsafegrpc"
	"github.com/failsafe-go/failsafe-go/ratelimiter"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/scupper-go/scupper/adapter/grpcadapter"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/shed"
)

// grpcLimit is a rate that no benchmark reaches.
const grpcLimit = 100_000_000

// interceptors each have a shedder and a rate limiter. scupper's limit is for each address, and failsafe-go
// has only one for all. What a contender adds is its time less that of "none".
var interceptors = []struct {
	name string
	make func() grpc.UnaryServerInterceptor
}{
	{"none", func() grpc.UnaryServerInterceptor {
		return func(ctx context.Context, message any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
			return handler(ctx, message)
		}
	}},
	{"scupper", func() grpc.UnaryServerInterceptor {
		rule := ratelimit.Rule{Name: "ip", Limit: ratelimit.Limit{Count: grpcLimit, Per: time.Second}}
		return grpcadapter.UnaryServerInterceptor(
			Must(shed.New(shed.Config{Route: grpcadapter.Route})).Handler,
			Must(ratelimit.New(ratelimit.Config{Rules: []ratelimit.Rule{rule}, Headers: ratelimit.HeadersNone})).Handler)
	}},
	{"failsafe-go", func() grpc.UnaryServerInterceptor {
		return failsafegrpc.NewUnaryServerInterceptor(adaptivelimiter.NewWithDefaults[any](), ratelimiter.NewBursty[any](grpcLimit, time.Second))
	}},
}

// grpcInputs runs a benchmark for each input and each interceptor.
func grpcInputs(b *testing.B, run func(*testing.B, grpc.UnaryServerInterceptor, *pb.SimpleRequest, metadata.MD)) {
	for _, input := range []struct {
		name        string
		bytes, keys int
	}{{"small", 16, 0}, {"1MiB", 1 << 20, 0}, {"30keys", 16, 30}} {
		md := metadata.MD{}
		for i := range input.keys {
			md.Set(fmt.Sprint("x-key-", i), "a value of a usual length")
		}
		for _, c := range interceptors {
			b.Run(input.name+"/"+c.name, func(b *testing.B) {
				b.ReportAllocs()
				run(b, c.make(), &pb.SimpleRequest{Payload: &pb.Payload{Body: make([]byte, input.bytes)}}, md)
			})
		}
	}
}

func BenchmarkGRPCInterceptor(b *testing.B) {
	info := &grpc.UnaryServerInfo{FullMethod: pb.TestService_UnaryCall_FullMethodName}
	echo := func(_ context.Context, message any) (any, error) { return message, nil }
	usual := metadata.Pairs(":authority", "shop:8080", "content-type", "application/grpc", "user-agent", "grpc-go/"+grpc.Version)
	grpcInputs(b, func(b *testing.B, intercept grpc.UnaryServerInterceptor, message *pb.SimpleRequest, md metadata.MD) {
		calls := make([]context.Context, 1000) // from addresses that nothing dials
		for i := range calls {
			from := &peer.Peer{Addr: net.TCPAddrFromAddrPort(netip.MustParseAddrPort(ipv4(i)))}
			calls[i] = metadata.NewIncomingContext(peer.NewContext(b.Context(), from), metadata.Join(usual, md))
		}
		for i := 0; b.Loop(); i++ {
			if _, err := intercept(calls[i%len(calls)], message, info, echo); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkGRPCSocket(b *testing.B) {
	grpcInputs(b, func(b *testing.B, intercept grpc.UnaryServerInterceptor, message *pb.SimpleRequest, md metadata.MD) {
		server, l := grpc.NewServer(grpc.UnaryInterceptor(intercept)), Must(net.Listen("tcp", "127.0.0.1:0"))
		pb.RegisterTestServiceServer(server, echoService{})
		go func() { _ = server.Serve(l) }()
		defer server.Stop()
		client, ctx := dialGRPC(b, l), metadata.NewOutgoingContext(b.Context(), md)
		Must(client.UnaryCall(ctx, message))
		for b.Loop() {
			Must(client.UnaryCall(ctx, message))
		}
	})
}

type echoService struct {
	pb.UnimplementedTestServiceServer
}

func (echoService) UnaryCall(_ context.Context, r *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	return &pb.SimpleResponse{Payload: r.GetPayload()}, nil
}

func dialGRPC(t testing.TB, l net.Listener) pb.TestServiceClient {
	conn := Must(grpc.NewClient("passthrough:///"+l.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy()))
	t.Cleanup(func() { conn.Close() })
	return pb.NewTestServiceClient(conn)
}
