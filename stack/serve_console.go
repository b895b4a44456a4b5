package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// ListenConsole serves the console on a TCP address of its own until ctx ends. It returns as soon
// as it is listening. An address with no host, such as ":9090", means loopback only, because the
// console shows clients' addresses.
func (s *Stack) ListenConsole(ctx context.Context, addr string) error {
	host, port, err := net.SplitHostPort(strings.TrimSpace(addr))
	if err != nil {
		return fmt.Errorf("stack: the console's %w", err)
	}
	l, err := listen(ctx, net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return err
	}
	server := &http.Server{Handler: s.Console(), ReadTimeout: bodyPatience, WriteTimeout: writeStall}
	if l.Addr().(*net.TCPAddr).IP.IsLoopback() && s.config.Authorize == nil {
		server.Handler = localNamesOnly(server.Handler)
	}
	s.setDefaults(server)
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() {
		if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
			s.logger.Error("scupper: the console stopped", "error", err)
		}
	}()
	return nil
}

// localNamesOnly keeps out a web page that has pointed a name of its own at loopback.
func localNamesOnly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := (&url.URL{Host: r.Host}).Hostname()
		if _, err := netip.ParseAddr(host); err != nil && !strings.EqualFold(host, "localhost") {
			http.Error(w, "Without Config.Authorize, the console answers only to localhost or an IP address.", http.StatusMisdirectedRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}
