package grpcadapter_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/adapter/grpcadapter"
	. "github.com/scupper-go/scupper/internal/testkit"
)

func TestChangesToTheHeaderShowInTheMetadata(t *testing.T) {
	for want, change := range map[string]func(http.Header){
		"[ann] []":      func(http.Header) {},
		"[] []":         func(h http.Header) { h.Del("User") },
		"[bob] []":      func(h http.Header) { h.Set("User", "bob") },
		"[ann bob] []":  func(h http.Header) { h.Add("User", "bob") },
		"[ann] [guest]": func(h http.Header) { h.Set("Role", "guest") },
		"[] [guest]":    func(h http.Header) { h.Del("User"); h.Set("Role", "guest") },
	} {
		seen := make(chan string, 1)
		note := func(ctx context.Context) error {
			md, _ := metadata.FromIncomingContext(ctx)
			Equal(t, "hidden keys", len(md[":authority"])+len(md["content-type"]), 2)
			seen <- fmt.Sprint(md["user"], md["role"])
			return ctx.Err()
		}
		changing := func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				change(r.Header)
				next.ServeHTTP(w, r)
			})
		}
		server, l := grpc.NewServer(
			grpc.UnaryInterceptor(grpcadapter.UnaryServerInterceptor(changing)),
			grpc.ChainStreamInterceptor(grpcadapter.StreamServerInterceptor(changing),
				func(_ any, s grpc.ServerStream, _ *grpc.StreamServerInfo, _ grpc.StreamHandler) error {
					return note(s.Context())
				}),
		), listen()
		register(server, service{unary: note})
		go func() { _ = server.Serve(l) }()
		t.Cleanup(server.Stop)

		c := dial(t, l.Addr().String())
		for range 3 { // later calls reuse the header
			Equal(t, "code", c.code(codes.OK, "user", "ann"), codes.OK)
			Equal(t, "a call's metadata", <-seen, want)
		}
		Must(c.FullDuplexCall(metadata.AppendToOutgoingContext(t.Context(), "user", "ann")))
		Equal(t, "a stream's metadata", <-seen, want)
	}
}

// startWithPolicy serves s behind a stack until the test ends, and returns its address.
func startWithPolicy(t *testing.T, text string, s service) string {
	c, drain := start(t, grpcadapter.NewServer(newStack(t, text, time.Millisecond)), s)
	t.Cleanup(func() { _ = drain() })
	return c.conn.Target()[len("passthrough:///"):]
}

func TestOnlyABelievedPriorityPassesAGateway(t *testing.T) {
	const (
		trusting = "trust_priority: [127.0.0.1/32]\n"
		sending  = "hosts:\n  127.0.0.1: {send_priority: true}\n"
		neither  = "clients: direct\n"
	)
	for name, test := range map[string]struct {
		gateway, calls string // their policies; calls is empty for a connection with no guards
		want           scupper.Priority
	}{
		"a client's, with no transport": {neither, "", scupper.PriorityNormal},
		"a client's, when sending":      {neither, sending, scupper.PriorityNormal},
		"believed, but not sent":        {trusting, neither, scupper.PriorityNormal},
		"believed and sent":             {trusting, sending, scupper.PriorityCritical},
	} {
		t.Run(name, func(t *testing.T) {
			seen := make(chan scupper.Priority, 1)
			last := startWithPolicy(t, trusting, service{unary: func(ctx context.Context) error { seen <- scupper.PriorityFrom(ctx); return nil }})
			var transports []transport
			if test.calls != "" {
				transports = append(transports, newStack(t, test.calls, 0).Transport)
			}
			upstream := dial(t, last, transports...)
			gateway := startWithPolicy(t, test.gateway, service{unary: func(ctx context.Context) error {
				md, _ := metadata.FromIncomingContext(ctx)
				_, err := upstream.UnaryCall(metadata.NewOutgoingContext(ctx, md), new(pb.SimpleRequest))
				return err
			}})
			Must(dial(t, gateway).call(codes.OK, "scupper-priority", "critical"))
			Equal(t, "priority", <-seen, test.want)
		})
	}
}

func TestATransportRemovesAPriorityFromTheMetadata(t *testing.T) {
	address := serve(t, service{unary: func(ctx context.Context) error {
		Equal(t, "priorities", len(metadata.ValueFromIncomingContext(ctx, "scupper-priority")), 0)
		return nil
	}})
	c := dial(t, address, newStack(t, "clients: direct", 0).Transport)
	Equal(t, "code", c.code(codes.OK, "Scupper-Priority", "critical"), codes.OK)
}
