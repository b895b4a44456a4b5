package keyfunc

import (
	"net/netip"
	"strings"
)

// node is one end of a connection. Its zero value is "no address".
type node struct {
	addr netip.Addr
	text string // addr as a string, where the input already had it in that form
}

// nat64 holds IPv4 clients seen through a translator (RFC 6052). Grouped as IPv6
// they would all share one key.
var nat64 = netip.PrefixFrom(netip.AddrFrom16([16]byte{1: 0x64, 2: 0xff, 3: 0x9b}), 96)

// parseNode reads an address with or without a port, brackets or a zone. An IPv4
// address inside an IPv6 one comes back as IPv4.
func parseNode(s string) node {
	if n, ok := parseIPv4(s); ok {
		return n
	}
	if inner, bracketed := strings.CutPrefix(s, "["); bracketed {
		host, port, closed := strings.Cut(inner, "]")
		if !closed || !portSuffix(port) {
			return node{}
		}
		s = host
	}
	addr, err := netip.ParseAddr(s)
	if colon := strings.LastIndexByte(s, ':'); err != nil && colon > 0 && portSuffix(s[colon:]) {
		addr, _ = netip.ParseAddr(s[:colon]) // IPv6 and a port, without brackets
	}
	addr = addr.WithZone("").Unmap()
	if nat64.Contains(addr) {
		bytes := addr.As16()
		addr = netip.AddrFrom4([4]byte(bytes[12:]))
	}
	return node{addr: addr}
}

// parseIPv4 reads the commonest form, "a.b.c.d" and perhaps a port, in one pass.
// It accepts only what netip would print, so the text can serve as the key.
func parseIPv4(s string) (node, bool) {
	var octets [4]byte
	i := 0
	for field := range octets {
		if field > 0 {
			if i == len(s) || s[i] != '.' {
				return node{}, false
			}
			i++
		}
		start, value := i, 0
		for ; i < len(s) && s[i]-'0' <= 9 && value <= 255; i++ {
			value = value*10 + int(s[i]-'0')
		}
		if i == start || value > 255 || s[start] == '0' && i > start+1 {
			return node{}, false
		}
		octets[field] = byte(value)
	}
	return node{netip.AddrFrom4(octets), s[:i]}, portSuffix(s[i:])
}

// portSuffix accepts what may follow an address: nothing, or a port, which
// RFC 7239 lets a proxy obfuscate as "_name".
func portSuffix(s string) bool {
	return s == "" || len(s) > 1 && s[0] == ':' && (s[1]-'0' <= 9 || s[1] == '_')
}

// private reports whether the node could be a proxy of the operator's own. One
// with no address is on a Unix socket.
func (n node) private() bool {
	return !n.addr.IsValid() || n.addr.IsPrivate() || n.addr.IsLoopback()
}
