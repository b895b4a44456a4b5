package listener

import (
	"bytes"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/scupper-go/scupper/internal/clock"
)

// conn is an accepted connection. It lies beneath TLS.
type conn struct {
	net.Conn
	guard *Guard

	// bypassed is set if the listener gave a *tls.Conn, which net/http must get as it is to speak
	// HTTP/2. The conn is then only counted, and sees no reads or writes.
	bypassed bool

	admission sync.Once
	address   netip.Addr // zero if the peer has none
	removed   bool       // guarded by the table of addresses

	state atomic.Int32 // an http.ConnState
	since atomic.Int64 // when it was accepted, or last became idle

	greeted     atomic.Bool // something has been read
	multiplexed atomic.Bool // it speaks HTTP/2

	handshaking  atomic.Bool
	workingSince atomic.Int64 // when the handshake last had something to compute, or zero

	deadlines     sync.Mutex
	body          allowance   // guarded by deadlines
	receiving     atomic.Bool // reads are of a request's body
	writeDeadline bool        // the program has set one; guarded by deadlines
	hijacked      bool        // guarded by deadlines
}

func newConn(g *Guard, accepted net.Conn) *conn {
	c := &conn{Conn: accepted, guard: g}
	c.since.Store(int64(clock.Now()))
	if secure, ok := accepted.(*tls.Conn); ok {
		c.Conn, c.bypassed = secure.NetConn(), true
		return c
	}
	c.renewWrites()
	return c
}

// admit counts c against its address, once. If there is no room it closes c and returns false.
func (c *conn) admit() bool {
	admitted := true
	c.admission.Do(func() { admitted = c.guard.admit(c) })
	return admitted
}

func (c *conn) is(state http.ConnState) bool { return c.state.Load() == int32(state) }

func (c *conn) Read(p []byte) (int, error) {
	switch {
	case !c.greeted.Load():
		return c.readFirst(p)
	case c.receiving.Load():
		return c.readBody(p)
	case c.handshaking.Load():
		c.stopWork()
		defer c.startWork()
	}
	return c.Conn.Read(p)
}

func (c *conn) readFirst(p []byte) (int, error) {
	c.greeted.Store(true)
	c.admit() // a refused connection is closed, so the read fails
	n, err := c.Conn.Read(p)
	c.multiplexed.Store(bytes.HasPrefix(p[:n], []byte("PRI "))) // how HTTP/2 begins without TLS
	return n, err
}

func (c *conn) Close() error {
	c.stopWork()
	c.guard.addresses.remove(c)
	return c.Conn.Close()
}

func (c *conn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

// CloseWrite passes on a half-close.
func (c *conn) CloseWrite() error {
	if socket, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return socket.CloseWrite()
	}
	return errors.ErrUnsupported
}

// SyscallConn implements [syscall.Conn].
func (c *conn) SyscallConn() (syscall.RawConn, error) {
	if socket, ok := c.Conn.(syscall.Conn); ok {
		return socket.SyscallConn()
	}
	return nil, errors.ErrUnsupported
}

// NetConn returns the connection as its listener made it, as [tls.Conn.NetConn] does.
func (c *conn) NetConn() net.Conn { return c.Conn }
