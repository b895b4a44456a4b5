package keyfunc

import (
	"log/slog"
	"net/http"
	"net/netip"
	"sync/atomic"
)

// Peer keys by the address at the other end of the connection, with IPv6
// grouped by /64. Behind a proxy that is the proxy's address: use [ClientIP].
func Peer() Func { return (&ipKeys{resolver: &resolver{}, ipv6Bits: defaultIPv6Prefix}).key }

// ClientIP keys by the client's address, as the proxies report it. An IPv4 key
// is the address, and an IPv6 key is a prefix such as "2001:db8::/64".
//
// The header is read from the right, and only if the peer is trusted. Without
// the header, or from any other peer, the key is the peer's address. The key is
// unknown if there is no address to believe: the peer is on a Unix socket and
// says nothing, or the client's place in the header holds something else.
//
// If a private peer sends a forwarding header that is not believed, all clients
// probably share that peer's key. The function says so once, to [slog.Default].
func ClientIP(proxies Proxies) (Func, error) {
	resolver, err := proxies.resolver()
	if err != nil {
		return nil, err
	}
	keys := &ipKeys{resolver: resolver, ipv6Bits: proxies.IPv6Prefix}
	if keys.ipv6Bits == 0 {
		keys.ipv6Bits = defaultIPv6Prefix
	}
	return keys.key, nil
}

// defaultIPv6Prefix is the least that a subscriber is given.
const defaultIPv6Prefix = 64

// mayBePrivate spares most addresses the full test, by their first octet.
var mayBePrivate = [256]bool{10: true, 100: true, 127: true, 169: true, 172: true, 192: true}

// carrierNAT (RFC 6598) is what many clusters number their pods from.
var carrierNAT = netip.PrefixFrom(netip.AddrFrom4([4]byte{100, 64}), 10)

type ipKeys struct {
	*resolver
	ipv6Bits int
	warned   atomic.Bool
}

func (k *ipKeys) key(r *http.Request) string {
	client, proxied := r.RemoteAddr, false
	if k.header != "" {
		client, proxied = k.client(r)
	}
	if bits, end := scanIPv4(client); end > 0 {
		if !proxied && mayBePrivate[bits>>24] {
			k.warnOfProxy(r, ipv4(bits))
		}
		return client[:end]
	}
	addr := parseNode(client)
	if !proxied {
		k.warnOfProxy(r, addr)
	}
	switch {
	case !addr.IsValid():
		return ""
	case addr.Is4():
		return addr.String()
	}
	var buf [len("ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff/128")]byte
	if k.ipv6Bits == 64 {
		return string(appendSlash64(buf[:0], addr))
	}
	return string(netip.PrefixFrom(addr, k.ipv6Bits).Masked().AppendTo(buf[:0]))
}

// warnOfProxy takes a peer with no address to be on a Unix socket.
func (k *ipKeys) warnOfProxy(r *http.Request, peer netip.Addr) {
	if peer.IsValid() && !peer.IsPrivate() && !peer.IsLoopback() && !peer.IsLinkLocalUnicast() && !carrierNAT.Contains(peer) || k.warned.Load() {
		return
	}
	if name := k.forwardingHeader(r, usualForwarding); name != "" && k.warned.CompareAndSwap(false, true) {
		slog.Warn("scupper: a private peer sent a forwarding header that is not being believed, so all its clients share one key; configure keyfunc.ClientIP",
			"peer", r.RemoteAddr, "header", name)
	}
}
