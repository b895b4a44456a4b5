// Package listener guards an [http.Server] beneath its handlers. It caps the connections of one
// address, ends transfers that make no progress, and paces TLS handshakes when the CPU is short.
package listener

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/clock"
	"github.com/scupper-go/scupper/internal/guard"
)

// Config configures a [Guard]. Cap and WriteStall are required.
type Config struct {
	// Cap is asked at each new connection how many one address may hold. Zero means any number.
	// In shadow mode the excess is only reported.
	Cap func() (connections int, shadow bool)

	// BodyPatience is how far an HTTP/1 body may fall behind, unless [WatchBody] says otherwise. It
	// covers the bodies that net/http reads with no handler. Zero means that the server has a ReadTimeout.
	BodyPatience time.Duration

	// WriteStall is how long a write that has no deadline may make no progress.
	WriteStall time.Duration

	Observer scupper.Observer
}

// Guard is what the listeners of one service share. It is safe for concurrent use.
type Guard struct {
	config     Config
	events     *guard.Base
	addresses  addresses
	handshakes gate

	// encrypted maps each *tls.Conn that came from a listener of the caller's to its *conn.
	encrypted sync.Map
}

// New returns a guard.
func New(config Config) *Guard {
	events, _ := guard.New("connections", "", false, scupper.Options{Observer: config.Observer}) // the name is valid
	g := &Guard{config: config, events: events}
	g.handshakes.measure = measureCPU
	return g
}

// Serve serves on l, over TLS if secure is set, and returns what [http.Server.Serve] does. It adds
// to the server's hooks, TLSConfig and Handler, which must not be nil.
func (g *Guard) Serve(server *http.Server, l net.Listener, secure bool) error {
	defer func() { _ = l.Close() }() // ServeTLS can fail before it takes charge of l
	g.hook(server)
	if server.WriteTimeout == 0 {
		server.Handler = watchStreams(server.Handler, g.config.WriteStall)
	}
	if !secure {
		return server.Serve(listener{l, g})
	}
	server.TLSConfig = g.pacing(server.TLSConfig)
	return server.ServeTLS(listener{l, g}, "", "")
}

type connKey struct{}

// hook follows the server's connections. The caller's own hooks still run.
func (g *Guard) hook(server *http.Server) {
	ownState, ownContext := server.ConnState, server.ConnContext
	server.ConnState = func(c net.Conn, state http.ConnState) {
		g.changed(c, state)
		if ownState != nil {
			ownState(bare(c), state)
		}
	}
	server.ConnContext = func(ctx context.Context, c net.Conn) context.Context {
		if ownContext != nil {
			ctx = ownContext(ctx, bare(c))
		}
		return context.WithValue(ctx, connKey{}, g.find(c))
	}
}

// bare returns c as its listener made it, for hooks that expect a type such as *net.TCPConn.
func bare(c net.Conn) net.Conn {
	if wrapped, ok := c.(*conn); ok {
		return wrapped.Conn
	}
	return c
}

// find returns the conn for a connection of the server's, or nil if it came from another listener.
func (g *Guard) find(c net.Conn) *conn {
	beneath := c
	if secure, ok := c.(*tls.Conn); ok {
		beneath = secure.NetConn()
	}
	if found, ok := beneath.(*conn); ok {
		return found
	}
	stored, _ := g.encrypted.Load(c)
	found, _ := stored.(*conn)
	return found
}

func (g *Guard) changed(served net.Conn, state http.ConnState) {
	c := g.find(served)
	if c == nil {
		return
	}
	if secure, ok := served.(*tls.Conn); ok && state == http.StateActive && c.is(http.StateNew) {
		c.multiplexed.Store(secure.ConnectionState().NegotiatedProtocol == "h2")
	}
	if c.is(http.StateHijacked) { // x/net's h2c reports on a connection that it has taken over
		return
	}
	c.state.Store(int32(state))
	switch {
	case state == http.StateActive && g.config.BodyPatience > 0 && !c.multiplexed.Load():
		c.expectBody(g.config.BodyPatience)
	case state == http.StateIdle:
		c.since.Store(int64(clock.Now()))
	case state == http.StateHijacked && !c.bypassed:
		c.stopWatchingWrites()
	case state == http.StateHijacked:
		go func() {
			c.awaitClose()
			g.forget(served, c)
		}()
	case state == http.StateClosed && c.bypassed:
		g.forget(served, c)
	}
}

func (g *Guard) forget(served net.Conn, c *conn) {
	g.encrypted.Delete(served)
	g.addresses.remove(c)
}

// awaitClose polls a bypassed connection, since nothing reports that its hijacker has closed it.
func (c *conn) awaitClose() {
	socket, err := c.SyscallConn()
	for err == nil {
		time.Sleep(time.Second)
		err = socket.Control(func(uintptr) {})
	}
}

type listener struct {
	net.Listener
	guard *Guard
}

func (l listener) Accept() (net.Conn, error) {
	for {
		accepted, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		c := newConn(l.guard, accepted)
		// Any other type is admitted at its first read, because its RemoteAddr may wait for
		// the client, as with the PROXY protocol.
		if _, plain := c.Conn.(*net.TCPConn); plain && !c.admit() {
			continue
		}
		if c.bypassed {
			l.guard.encrypted.Store(accepted, c)
			return accepted, nil
		}
		return c, nil
	}
}
