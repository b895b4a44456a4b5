package redistest

import (
	"context"
	"crypto/tls"
	"net"
	"os"
	"sync"
	"testing"
	"time"
)

// Link is how clients reach a server. Servers reach each other directly, and so
// does [Server.Admin].
type Link struct {
	TLS   bool
	Delay time.Duration // added to each round trip by a proxy
}

// DefaultLink returns the link that SCUPPER_REDIS_TLS=1 and, for example,
// SCUPPER_REDIS_DELAY=2ms ask for. [Start], [StartCluster] and [StartSentinel] use it.
func DefaultLink(t testing.TB) Link {
	t.Helper()
	link := Link{TLS: os.Getenv("SCUPPER_REDIS_TLS") == "1"}
	if text := os.Getenv("SCUPPER_REDIS_DELAY"); text != "" {
		var err error
		link.Delay, err = time.ParseDuration(text)
		if err != nil {
			t.Fatalf("SCUPPER_REDIS_DELAY: %v", err)
		}
	}
	return link
}

// servers maps each address that a running server may announce to that server.
var servers sync.Map

// Find returns the server that a cluster or a sentinel announces as addr, or nil.
func Find(addr string) *Server {
	found, _ := servers.Load(addr)
	s, _ := found.(*Server)
	return s
}

// Dialer returns a go-redis Dialer that reaches every server over its own link, or
// nil if this link is direct. It is for clients of several servers.
func (l Link) Dialer() func(ctx context.Context, network, addr string) (net.Conn, error) {
	if l == (Link{}) {
		return nil
	}
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		if s := Find(addr); s != nil {
			options := s.Options()
			if options.TLSConfig != nil {
				return (&tls.Dialer{Config: options.TLSConfig}).DialContext(ctx, network, options.Addr)
			}
			addr = options.Addr
		}
		return new(net.Dialer).DialContext(ctx, network, addr)
	}
}
