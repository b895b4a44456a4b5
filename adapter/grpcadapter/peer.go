package grpcadapter

import (
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"sync/atomic"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
)

// connection is what a request says of the connection that it came on.
type connection struct {
	addr    net.Addr
	address string
	tls     *tls.ConnectionState
}

// connections spares each call the formatting of its peer's address. A connection's calls share one
// *net.TCPAddr. Two connections that share a slot only cost each other the formatting.
var connections [1 << 14]atomic.Pointer[connection]

var unknownConnection connection

func connectionOf(ctx context.Context) *connection {
	p, ok := peer.FromContext(ctx)
	if !ok || p == nil || p.Addr == nil {
		return &unknownConnection
	}
	tcp, ok := p.Addr.(*net.TCPAddr)
	if !ok || tcp == nil {
		return newConnection(p, p.Addr.String())
	}
	hash := uint(tcp.Port) //nolint:gosec // a port is not negative
	for _, octet := range tcp.IP[max(len(tcp.IP)-4, 0):] {
		hash = hash*257 + uint(octet)
	}
	slot := &connections[hash%uint(len(connections))]
	known := slot.Load()
	if known == nil || known.addr != p.Addr {
		at := tcp.AddrPort()
		known = newConnection(p, netip.AddrPortFrom(at.Addr().Unmap(), at.Port()).String())
		if known.tls == nil || len(known.tls.PeerCertificates) == 0 { // the table must not keep a client's certificates alive
			slot.Store(known)
		}
	}
	return known
}

func newConnection(p *peer.Peer, address string) *connection {
	c := &connection{addr: p.Addr, address: address}
	if info, ok := p.AuthInfo.(credentials.TLSInfo); ok {
		c.tls = new(info.State)
	}
	return c
}
