package stack

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"reflect"
	"time"

	"github.com/scupper-go/scupper/internal/listener"
)

const (
	// headerTimeout bounds a request's headers, and a TLS handshake.
	headerTimeout = 10 * time.Second

	// idleTimeout outlasts the minute for which most proxies keep a connection, so that they close first.
	idleTimeout = 75 * time.Second

	// maxHeaderBytes leaves room for a browser's cookies and a Kerberos ticket.
	maxHeaderBytes = 64 << 10

	// writeStall is how long a client may take nothing of a response. It is nginx's default.
	writeStall = time.Minute

	// connectionsPerAddress is over 80 browsers that each use all six of theirs at one moment.
	connectionsPerAddress = 512

	// drainGrace is how long requests have to finish after the delay. With the default delay, the
	// drain fits in the 30 seconds that Kubernetes gives.
	drainGrace = 20 * time.Second
)

// ListenAndServe serves handler behind the guards on a TCP address, until ctx ends. It is
// [Stack.Serve] with a new server.
func (s *Stack) ListenAndServe(ctx context.Context, addr string, handler http.Handler) error {
	return s.Serve(ctx, &http.Server{Addr: addr, Handler: handler}, nil) //nolint:gosec // Serve sets the timeouts
}

// Serve serves server.Handler behind the guards until ctx ends, and then drains. It returns nil if
// every request finished, and an error if it could not serve or had to cut requests short.
//
// A nil l means a new listener on server.Addr. Serve closes l. It serves TLS if server.TLSConfig is
// set. Once the stack has wrapped a handler, Serve wraps no other: server.Handler must then be that
// one, or middleware around what [Stack.Wrap] returned. Another ServeMux or chi router is an error.
// Any other handler that answers without the guards is reported in the log and on the console.
//
// The server's non-zero settings stand, and its hooks still run. Serve fills in timeouts and a
// header limit, ends transfers that make no progress, answers GET /readyz, caps the connections of
// one address if the policy says that clients are direct, and paces TLS handshakes while the CPU is
// saturated. It changes the server's fields to do so, so give each call a server of its own.
func (s *Stack) Serve(ctx context.Context, server *http.Server, l net.Listener) error {
	secure, err := s.prepare(server, l)
	if err != nil {
		if l != nil {
			_ = l.Close()
		}
		return err
	}
	if l == nil {
		port := ":http"
		if secure {
			port = ":https"
		}
		if l, err = listen(ctx, cmp.Or(server.Addr, port)); err != nil {
			return err
		}
	}
	config := listener.Config{Cap: s.connectionCap, WriteStall: writeStall, Observer: s.observer}
	if server.ReadTimeout == 0 {
		config.BodyPatience = bodyPatience
	}
	stopped := make(chan error, 1)
	go func() { stopped <- listener.New(config).Serve(server, l, secure) }()
	select {
	case err := <-stopped:
		return fmt.Errorf("stack: %w", err)
	case <-ctx.Done():
	}
	err = s.Drain(ctx, server)
	if failure := <-stopped; !errors.Is(failure, http.ErrServerClosed) {
		err = errors.Join(err, fmt.Errorf("stack: %w", failure))
	}
	return err
}

// listen binds even if ctx has ended, which is a request to drain and no failure.
func listen(ctx context.Context, addr string) (net.Listener, error) {
	l, err := new(net.ListenConfig).Listen(context.WithoutCancel(ctx), "tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("stack: %w", err)
	}
	return l, nil
}

// prepare puts the guards and defaults in server, and reports whether TLS must be laid over l.
func (s *Stack) prepare(server *http.Server, l net.Listener) (secure bool, err error) {
	if server == nil {
		return false, errors.New("stack: the server is nil")
	}
	config := server.TLSConfig
	secure = config != nil && reflect.TypeOf(l) != reflect.TypeOf(tls.NewListener(nil, nil))
	if secure && len(config.Certificates) == 0 && config.GetCertificate == nil && config.GetConfigForClient == nil {
		return false, errors.New("stack: Server.TLSConfig needs Certificates, GetCertificate or GetConfigForClient")
	}
	if server.Handler, err = s.guarded(server.Handler); err != nil {
		return false, err
	}
	if server.ReadTimeout == 0 {
		server.Handler = s.watchBodies(s.routeOf, server.Handler)
	}
	s.setDefaults(server)
	return secure, nil
}

// guarded returns handler behind the guards, with readiness answered.
func (s *Stack) guarded(handler http.Handler) (http.Handler, error) {
	if handler == nil {
		handler = http.DefaultServeMux
	}
	wrapped, err := s.Wrap(handler)
	switch {
	case err == nil:
		return s.answerReadiness(s.current.Load().router, wrapped), nil
	case errors.Is(err, errWrapped) && !isRouter(handler): // it should be middleware around the guards
		return s.answerReadiness(nil, s.expectGuards(handler)), nil
	}
	return nil, err
}

// isRouter reports whether h is a ServeMux, or a router of chi's.
func isRouter(h http.Handler) bool {
	switch h.(type) {
	case *http.ServeMux, interface{ Mount(string, http.Handler) }:
		return true
	}
	return false
}

// setDefaults leaves ReadTimeout and WriteTimeout unset, since they cut a transfer however well it is going.
func (s *Stack) setDefaults(server *http.Server) {
	if server.ReadTimeout <= 0 || server.ReadTimeout > headerTimeout { // net/http falls back on a shorter one
		server.ReadHeaderTimeout = cmp.Or(server.ReadHeaderTimeout, headerTimeout)
	}
	server.IdleTimeout = cmp.Or(server.IdleTimeout, idleTimeout)
	server.MaxHeaderBytes = cmp.Or(server.MaxHeaderBytes, maxHeaderBytes)
	if server.ErrorLog == nil {
		server.ErrorLog = listener.ErrorLog(s.logger)
	}
}

func (s *Stack) connectionCap() (connections int, shadow bool) {
	p := s.policy()
	if c := p.Clients; c == nil || c.Header != "" || len(c.Trusted) > 0 || c.Hops > 0 || c.Unix {
		return 0, false
	}
	return connectionsPerAddress, p.Shadow || s.options.Shadow
}

// Drain is the shutdown of [Stack.Serve], for a program that serves in another way. It fails readiness,
// serves for Config.DrainDelay more, waits for the requests in flight, and then shuts the servers down.
// It returns an error if some had not finished after 20 seconds, or the policy's longest timeout if that
// is more. It does not watch ctx, whose end is usually the reason to drain.
func (s *Stack) Drain(ctx context.Context, servers ...*http.Server) error {
	grace := max(drainGrace, s.policy().Timeout)
	for _, route := range s.policy().Routes {
		grace = max(grace, route.Timeout)
	}
	bounded, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	go func() {
		<-s.drainer.Ending()
		select {
		case <-time.After(grace):
			cancel()
		case <-bounded.Done():
		}
	}()
	err := s.drainer.Shutdown(bounded, servers...)
	switch {
	case err == nil:
		return nil
	case bounded.Err() != nil:
		return fmt.Errorf("stack: requests were cut short %v after the drain's delay: %w", grace, context.DeadlineExceeded)
	}
	return fmt.Errorf("stack: %w", err)
}
