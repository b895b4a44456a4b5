package databases

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/scupper-go/scupper/internal/testkit"
)

// link is the network between a pool and the server.
type link struct {
	addr       string
	loseAnswer atomic.Bool  // the next answer is lost, with its connection
	hung       sync.RWMutex // answers are held back while it is locked
}

func newLink(t *testing.T, server string) *link {
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	l := &link{addr: listener.Addr().String()}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go l.relay(t.Context(), client, server)
		}
	}()
	return l
}

func (l *link) relay(ctx context.Context, client net.Conn, addr string) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	buffer := make([]byte, 32<<10)
	for {
		n, err := server.Read(buffer)
		if err != nil || l.loseAnswer.Swap(false) {
			return
		}
		l.hung.RLock()
		_, _ = client.Write(buffer[:n]) // the other direction sees a broken connection too
		l.hung.RUnlock()
	}
}
