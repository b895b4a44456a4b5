package grpcadapter

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/scupper-go/scupper/internal/rpc"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/shed"
	"github.com/scupper-go/scupper/stack"
)

// Server is a grpc-go server behind a stack. Register services on it as on a [grpc.Server].
type Server struct {
	server  *grpc.Server
	guards  *stack.Stack
	drainer *shed.Drainer
	guarded http.Handler   // set by Serve
	health  *health.Server // nil if the program has registered its own
	wrap    func() error
}

// NewServer returns a server whose calls pass through guards, which must guard nothing else. The policy
// names routes by method, as in "/shop.Catalog/Search".
//
// The guards come before the interceptors given with [grpc.ChainUnaryInterceptor] and
// [grpc.ChainStreamInterceptor], so that a flood is refused before it is authenticated.
func NewServer(guards *stack.Stack, options ...grpc.ServerOption) *Server {
	s := &Server{guards: guards, drainer: guards.Guards().Drainer}
	first := []grpc.ServerOption{grpc.ChainUnaryInterceptor(s.interceptUnary), grpc.ChainStreamInterceptor(s.interceptStream)}
	s.server = grpc.NewServer(slices.Concat(first, options)...)
	s.wrap = sync.OnceValue(s.wrapServices)
	return s
}

// RegisterService implements [grpc.ServiceRegistrar]. Call it before Serve.
func (s *Server) RegisterService(desc *grpc.ServiceDesc, service any) {
	s.server.RegisterService(desc, service)
}

// GetServiceInfo lists the services, as package reflection needs.
func (s *Server) GetServiceInfo() map[string]grpc.ServiceInfo { return s.server.GetServiceInfo() }

// ListenAndServe is [Server.Serve] on a TCP address.
func (s *Server) ListenAndServe(ctx context.Context, addr string) error {
	l, err := new(net.ListenConfig).Listen(context.WithoutCancel(ctx), "tcp", addr)
	if err != nil {
		return fmt.Errorf("grpcadapter: %w", err)
	}
	return s.Serve(ctx, l)
}

// Serve serves on l until ctx ends, and then drains as [stack.Stack.Drain] does. It closes l. It returns
// nil if every call finished, and an error if the policy names a method that the server lacks, if it
// could not serve, or if it had to cut calls short.
//
// Serve adds gRPC's health service unless one is registered. Either way, Check answers NOT_SERVING once
// the drain begins.
func (s *Server) Serve(ctx context.Context, l net.Listener) error {
	if err := s.wrap(); err != nil {
		_ = l.Close()
		return err
	}
	stopped := make(chan error, 1)
	go func() { stopped <- s.server.Serve(l) }()
	select {
	case err := <-stopped:
		if err != nil { // otherwise the Serve of another listener has drained
			s.server.Stop()
			return fmt.Errorf("grpcadapter: %w", err)
		}
		return nil
	case <-ctx.Done():
	}
	if s.health != nil {
		s.health.Shutdown()
	}
	err := s.guards.Drain(ctx)
	if err == nil {
		s.flush()
	}
	s.server.Stop()
	if failure := <-stopped; failure != nil && !errors.Is(failure, grpc.ErrServerStopped) {
		err = errors.Join(err, fmt.Errorf("grpcadapter: %w", failure))
	}
	return err
}

// flushTime is how long the answers of handlers that have returned may take to reach their clients.
const flushTime = 5 * time.Second

func (s *Server) flush() {
	defer time.AfterFunc(flushTime, s.server.Stop).Stop()
	s.server.GracefulStop()
}

func (s *Server) wrapServices() (err error) {
	if _, registered := s.GetServiceInfo()[grpc_health_v1.Health_ServiceDesc.ServiceName]; !registered {
		s.health = health.NewServer()
		grpc_health_v1.RegisterHealthServer(s, s.health)
	}
	s.guarded, err = s.guards.Wrap(&router{methodsOf(s.server)})
	return err
}

// router is the handler that the stack guards.
type router struct{ methods []string }

func (*router) ServeHTTP(w http.ResponseWriter, r *http.Request) { resume(w, r) }

// RoutePattern gives the stack a call's route, or the list against which to check its policy.
func (t *router) RoutePattern(r *http.Request) string {
	if lister, asked := r.Context().(interface{ ListRoutes(patterns []string) }); asked {
		lister.ListRoutes(t.methods)
		return keyfunc.Unmatched
	}
	return Route(r)
}

func (s *Server) interceptUnary(ctx context.Context, message any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	if info.FullMethod == rpc.HealthCheck && s.drainer.Stats().Draining {
		return &grpc_health_v1.HealthCheckResponse{Status: grpc_health_v1.HealthCheckResponse_NOT_SERVING}, nil
	}
	return serveUnary(ctx, s.guarded, message, info, handler)
}

func (s *Server) interceptStream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	if info.FullMethod == rpc.HealthWatch {
		handler = s.untilDrained(handler)
	}
	return serveStream(s.guarded, service, stream, info, handler)
}

// untilDrained ends a stream that would never end by itself, so that it does not hold up the drain.
func (s *Server) untilDrained(handler grpc.StreamHandler) grpc.StreamHandler {
	return func(service any, stream grpc.ServerStream) error {
		ctx, cancel := context.WithCancelCause(stream.Context())
		defer cancel(nil)
		go func() {
			select {
			case <-s.drainer.Ending():
				cancel(shed.ErrDraining)
			case <-ctx.Done():
			}
		}()
		err := handler(service, streamIn{stream, ctx})
		if refused := refusalOf(ctx, err); refused != nil {
			return refused
		}
		return err
	}
}

// streamIn is a stream with another context.
type streamIn struct {
	grpc.ServerStream
	ctx context.Context
}

func (s streamIn) Context() context.Context { return s.ctx }
