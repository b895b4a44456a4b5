package grpcadapter_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/adapter/grpcadapter"
	"github.com/scupper-go/scupper/breaker"
	"github.com/scupper-go/scupper/bulkhead"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/shed"
)

func TestCallsOfOneMethodShareAQuota(t *testing.T) {
	c := dial(t, serve(t, service{}, limiting(ratelimit.Rule{Key: grpcadapter.Route}, 1).Handler))
	Equal(t, "first", c.code(codes.OK), codes.OK)
	pushback, err := c.call(codes.OK)
	Equal(t, "second", status.Code(err), codes.ResourceExhausted)
	Equal(t, "pushback is nearly an hour", Must(strconv.Atoi(pushback[0])) > 3_500_000, true)
	_, err = c.EmptyCall(t.Context(), new(pb.Empty))
	Equal(t, "another method", err, nil)
	Equal(t, "first stream", c.failStream(codes.NotFound), codes.NotFound)
	Equal(t, "second stream", c.failStream(codes.NotFound), codes.ResourceExhausted)
}

func TestKeysComeFromMetadata(t *testing.T) {
	c := dial(t, serve(t, service{}, limiting(ratelimit.Rule{Key: keyfunc.Header("X-Tenant")}, 1).Handler))
	Equal(t, "ann", c.code(codes.OK, "x-tenant", "ann"), codes.OK)
	Equal(t, "bob", c.code(codes.OK, "x-tenant", "bob"), codes.OK)
	Equal(t, "ann again", c.code(codes.OK, "x-tenant", "ann", "other", "1"), codes.ResourceExhausted)
}

func TestNoCallSeesAnothersHeaders(t *testing.T) {
	var seen string
	intercept := grpcadapter.UnaryServerInterceptor(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			seen = fmt.Sprint(r.Header, w.Header())
			if r.Header.Get("A") == "change" {
				r.Header.Del("A")
				r.Header.Set("User", "ann")
				w.Header().Set("User", "ann")
			}
			next.ServeHTTP(w, r)
		})
	})
	for _, step := range [][3]string{{"a", "1", "A"}, {"a", "change", "A"}, {"a", "2", "A"}, {"b", "3", "B"}, {"b", "4", "B"}} {
		ctx := metadata.NewIncomingContext(t.Context(), metadata.Pairs(step[0], step[1]))
		Must(intercept(ctx, nil, &grpc.UnaryServerInfo{FullMethod: unaryMethod}, echo))
		Equal(t, "headers", seen, fmt.Sprintf("map[%s:[%s]] map[]", step[2], step[1]))
	}
}

func echo(_ context.Context, message any) (any, error) { return message, nil }

func TestOnlyFailedLoginsAreCharged(t *testing.T) {
	failed := func(status int) bool { return status == http.StatusUnauthorized }
	c := dial(t, serve(t, service{}, limiting(ratelimit.Rule{ChargeIf: failed}, 2).Handler))
	for _, code := range []codes.Code{codes.OK, codes.OK, codes.OK, codes.Unauthenticated, codes.Unauthenticated} {
		Equal(t, "code", c.code(code), code)
	}
	Equal(t, "third failure", c.code(codes.Unauthenticated), codes.ResourceExhausted)
}

func TestOnlyTheServersFailuresOpenTheBreaker(t *testing.T) {
	for code, want := range map[codes.Code]bool{codes.Internal: true, codes.Unknown: true, codes.NotFound: false, codes.InvalidArgument: false} {
		guarded := func() client { return dial(t, serve(t, service{}, Must(breaker.New(breaker.Config{})).Handler)) }
		calling := func() client { return dial(t, serve(t, service{}), Must(breaker.New(breaker.Config{})).Transport) }
		for side, open := range map[string]func() client{"server": guarded, "client": calling} {
			c := open()
			Equal(t, fmt.Sprint(side, ", unary, ", code), opens(func(code codes.Code) codes.Code { return c.code(code) }, code), want)
			Equal(t, fmt.Sprint(side, ", stream, ", code), opens(open().failStream, code), want)
		}
	}
}

func TestMissedDeadlineIsDeadlineExceeded(t *testing.T) {
	waits := service{unary: func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }}
	c := dial(t, serve(t, waits, Must(shed.NewDeadlines(shed.DeadlinesConfig{Default: 20 * time.Millisecond})).Handler))
	Equal(t, "unary", c.code(codes.OK), codes.DeadlineExceeded)
	_, err := Must(c.FullDuplexCall(t.Context())).Recv()
	Equal(t, "a stream whose client is silent", status.Code(err), codes.DeadlineExceeded)
}

func TestUnknownMethodsShareOneRoute(t *testing.T) {
	server, l := grpc.NewServer(
		grpc.StreamInterceptor(grpcadapter.StreamServerInterceptor(limiting(ratelimit.Rule{Key: grpcadapter.Route}, 1).Handler)),
		grpc.UnknownServiceHandler(func(any, grpc.ServerStream) error { return status.Error(codes.Unimplemented, "no") }),
	), listen()
	go func() { _ = server.Serve(l) }()
	defer server.Stop()
	conn := dial(t, l.Addr().String()).conn
	for method, want := range []codes.Code{codes.Unimplemented, codes.ResourceExhausted} {
		Equal(t, "code", status.Code(conn.Invoke(t.Context(), fmt.Sprint("/a.B/C", method), new(pb.Empty), new(pb.Empty))), want)
	}
}

func TestMessageArrivesWhileItsStreamHoldsTheBulkhead(t *testing.T) {
	one := func() *bulkhead.Bulkhead { return Must(bulkhead.New(bulkhead.Config{MaxConcurrent: 1})) }
	for side, c := range map[string]client{
		"server": dial(t, serve(t, service{}, Must(shed.New(shed.Config{})).Handler, one().Handler)),
		"client": dial(t, serve(t, service{}), one().Transport),
	} {
		stream := Must(c.FullDuplexCall(t.Context()))
		Equal(t, side+": echo", exchange(stream, codes.OK), nil)
		Equal(t, side+": beside the stream", c.code(codes.OK), codes.Unavailable)
		Equal(t, side+": closing", stream.CloseSend(), nil)
		_, err := stream.Recv()
		Equal(t, side+": end", errors.Is(err, io.EOF), true)
		Equal(t, side+": afterwards", c.code(codes.OK), codes.OK)
	}
}

func TestHealthChecksAreNotShed(t *testing.T) {
	entered := make(chan struct{})
	holds := service{unary: func(ctx context.Context) error { close(entered); <-ctx.Done(); return ctx.Err() }}
	c := dial(t, serve(t, holds, Must(shed.New(shed.Config{MaxConcurrent: 1})).Handler))
	go c.code(codes.OK)
	<-entered
	_, err := c.EmptyCall(t.Context(), new(pb.Empty))
	Equal(t, "another call", status.Code(err), codes.Unavailable)
	_, err = c.health()
	Equal(t, "health check", err, nil)
}

func TestRefusalPassedOnIsNoFailure(t *testing.T) {
	inner := dial(t, serve(t, service{}), limiting(ratelimit.Rule{}, 1).Transport)
	inner.code(codes.OK)
	calls := service{unary: func(context.Context) error {
		_, err := inner.call(codes.OK)
		return fmt.Errorf("asking the secret host: %w", err)
	}}
	c := dial(t, serve(t, calls, Must(breaker.New(breaker.Config{})).Handler))
	for range 100 {
		pushback, err := c.call(codes.OK)
		Equal(t, "code", status.Code(err), codes.Unavailable)
		Equal(t, "pushbacks", len(pushback), 1)
		Equal(t, "message", status.Convert(err).Message(), "scupper: refused: rate_limited")
	}
}

func TestOtherMiddlewareMayAnswer(t *testing.T) {
	c := dial(t, serve(t, service{}, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") == "" {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			next.ServeHTTP(struct{ http.ResponseWriter }{w}, r)
		})
	}))
	Equal(t, "anonymous", c.code(codes.OK), codes.Unauthenticated)
	Equal(t, "known", c.code(codes.OK, "authorization", "x"), codes.OK)
	stream := Must(c.FullDuplexCall(metadata.AppendToOutgoingContext(t.Context(), "authorization", "x")))
	Equal(t, "a stream behind a writer that cannot flush", exchange(stream, codes.OK), nil)
}

func TestHandlerGetsTheGuardsContext(t *testing.T) {
	critical := func(*http.Request) scupper.Priority { return scupper.PriorityCritical }
	c := dial(t, serve(t, service{unary: func(ctx context.Context) error {
		Equal(t, "priority", scupper.PriorityFrom(ctx), scupper.PriorityCritical)
		return nil
	}}, Must(shed.New(shed.Config{Priority: critical})).Handler))
	body := strings.Repeat("x", 1<<20)
	reply := Must(c.UnaryCall(t.Context(), &pb.SimpleRequest{Payload: &pb.Payload{Body: []byte(body)}}))
	Equal(t, "the reply is whole", string(reply.GetPayload().GetBody()) == body, true)
}

func TestPeersAreKeptApart(t *testing.T) {
	intercept := grpcadapter.UnaryServerInterceptor(limiting(ratelimit.Rule{}, 1).Handler)
	for _, want := range []codes.Code{codes.OK, codes.ResourceExhausted} {
		for i := range 20_000 { // more than there are slots for connections
			ctx := peer.NewContext(t.Context(), &peer.Peer{Addr: &net.TCPAddr{IP: net.IPv4(198, 18, byte(i>>8), byte(i)), Port: 1}})
			if _, err := intercept(ctx, nil, &grpc.UnaryServerInfo{FullMethod: unaryMethod}, echo); status.Code(err) != want {
				t.Fatalf("peer %d got %v, want %v", i, err, want)
			}
		}
	}
}
