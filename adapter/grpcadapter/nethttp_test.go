package grpcadapter_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"connectrpc.com/connect"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/breaker"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/shed"
)

// These tests use no adapter: they check the plain Handler and Transport with the real clients and servers.

func h2c() *http.Protocols {
	p := new(http.Protocols)
	p.SetUnencryptedHTTP2(true)
	return p
}

func serveHTTP(t *testing.T, h http.Handler) string {
	server := httptest.NewUnstartedServer(h)
	server.Config.Protocols = h2c()
	server.Start()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func h2cTransport(t *testing.T) http.RoundTripper {
	transport := &http.Transport{Protocols: h2c()}
	t.Cleanup(transport.CloseIdleConnections)
	return transport
}

func grpcHandler(*testing.T) http.Handler {
	server := grpc.NewServer()
	register(server, service{})
	return server
}

func connectHandler(*testing.T) http.Handler {
	return connect.NewUnaryHandlerSimple(unaryMethod, func(_ context.Context, r *pb.SimpleRequest) (*pb.SimpleResponse, error) {
		if code := r.GetResponseStatus().GetCode(); code != 0 {
			return nil, connect.NewError(connect.Code(code), errors.New("as asked"))
		}
		return new(pb.SimpleResponse), nil
	})
}

func proxyTo(t *testing.T, address string) http.Handler {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	proxy.Transport = h2cTransport(t)
	return proxy
}

type caller = func(codes.Code) codes.Code

func grpcCaller(t *testing.T, address string) caller {
	c := dial(t, address)
	return func(code codes.Code) codes.Code { return c.code(code) }
}

func connectCallerVia(t *testing.T, via http.RoundTripper, address string, options ...connect.ClientOption) caller {
	c := connect.NewClient[pb.SimpleRequest, pb.SimpleResponse](&http.Client{Transport: via}, "http://"+address+unaryMethod, options...)
	return func(code codes.Code) codes.Code {
		if _, err := c.CallUnary(t.Context(), connect.NewRequest(&pb.SimpleRequest{ResponseStatus: &pb.EchoStatus{Code: int32(code)}})); err != nil {
			return codes.Code(connect.CodeOf(err))
		}
		return codes.OK
	}
}

func connectCaller(options ...connect.ClientOption) func(*testing.T, string) caller {
	return func(t *testing.T, address string) caller {
		return connectCallerVia(t, h2cTransport(t), address, options...)
	}
}

func TestPlainHandlerSpeaksEachProtocol(t *testing.T) {
	for name, pair := range map[string]struct {
		handler func(*testing.T) http.Handler
		caller  func(*testing.T, string) caller
	}{
		"grpc-go":            {grpcHandler, grpcCaller},
		"grpc-go to connect": {connectHandler, grpcCaller},
		"grpc-go by proxy":   {func(t *testing.T) http.Handler { return proxyTo(t, serve(t, service{})) }, grpcCaller},
		"connect":            {connectHandler, connectCaller()},
		"connect as gRPC":    {connectHandler, connectCaller(connect.WithGRPC())},
		"connect as web":     {connectHandler, connectCaller(connect.WithGRPCWeb())},
		"connect by proxy":   {func(t *testing.T) http.Handler { return proxyTo(t, serveHTTP(t, connectHandler(t))) }, connectCaller()},
	} {
		t.Run(name, func(t *testing.T) {
			behind := func(guard middleware) caller { return pair.caller(t, serveHTTP(t, guard(pair.handler(t)))) }
			limited := behind(limiting(ratelimit.Rule{}, 1).Handler)
			Equal(t, "first", limited(codes.OK), codes.OK)
			Equal(t, "second", limited(codes.OK), codes.ResourceExhausted)
			Equal(t, "Internal opens", opens(behind(Must(breaker.New(breaker.Config{})).Handler), codes.Internal), true)
			Equal(t, "NotFound opens", opens(behind(Must(breaker.New(breaker.Config{})).Handler), codes.NotFound), false)

			streamed := make(chan bool, 1)
			behind(func(next http.Handler) http.Handler {
				next = Must(shed.New(shed.Config{})).Handler(next)
				return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					w, rec := scupper.Track(w)
					next.ServeHTTP(w, r)
					streamed <- rec.Stream()
				})
			})(codes.OK)
			Equal(t, "a unary call is a stream", <-streamed, false)
		})
	}
}

func TestPlainHandlerJudgesStreamsAndSparesHealth(t *testing.T) {
	c := dial(t, serveHTTP(t, Must(breaker.New(breaker.Config{})).Handler(grpcHandler(t))))
	Equal(t, "failed streams open the breaker", opens(c.failStream, codes.Internal), true)

	c = dial(t, serveHTTP(t, Must(newStack(t, "clients: direct\nlimit: 1/h", 0).Wrap(grpcHandler(t)))))
	Equal(t, "first", c.code(codes.OK), codes.OK)
	pushback, _ := c.call(codes.OK)
	Equal(t, "pushbacks", len(pushback), 1)
	_, err := c.health()
	Equal(t, "health check", err, nil)
}

func TestPlainTransportJudgesEachProtocol(t *testing.T) {
	address := serveHTTP(t, connectHandler(t))
	for name, option := range map[string]connect.ClientOption{"connect": connect.WithProtoJSON(), "gRPC": connect.WithGRPC(), "web": connect.WithGRPCWeb()} {
		for code, want := range map[codes.Code]bool{codes.Internal: true, codes.NotFound: false} {
			via := Must(breaker.New(breaker.Config{})).Transport(h2cTransport(t))
			Equal(t, name+", "+code.String(), opens(connectCallerVia(t, via, address, option), code), want)
		}
	}
}
