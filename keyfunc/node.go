package keyfunc

import (
	"encoding/binary"
	"math/bits"
	"net/netip"
	"strings"
)

// nat64 holds IPv4 clients seen through a translator (RFC 6052). Grouped as IPv6
// they would all share one key.
var nat64 = netip.PrefixFrom(netip.AddrFrom16([16]byte{1: 0x64, 2: 0xff, 3: 0x9b}), 96)

// parseNode reads an address with or without a port, brackets or a zone. An IPv4
// address inside an IPv6 one comes back as IPv4, and anything else as invalid.
func parseNode(s string) netip.Addr {
	if bits, end := scanIPv4(s); end > 0 {
		return ipv4(bits)
	}
	if inner, bracketed := strings.CutPrefix(s, "["); bracketed {
		host, port, closed := strings.Cut(inner, "]")
		if !closed || !portSuffix(port) {
			return netip.Addr{}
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
	return addr
}

// scanIPv4 reads the commonest form, "a.b.c.d" and perhaps a port, in one pass. It
// accepts only what netip would print, so s[:end] can serve as the key. For
// anything else, end is 0.
func scanIPv4(s string) (bits uint32, end int) {
	for dots := 0; ; dots++ {
		if end >= len(s) || s[end]-'0' > 9 {
			return 0, 0
		}
		octet := uint32(s[end] - '0')
		for end++; end < len(s) && s[end]-'0' <= 9 && octet-1 < 255; end++ {
			octet = octet*10 + uint32(s[end]-'0')
		}
		bits = bits<<8 | octet
		switch {
		case octet > 255:
			return 0, 0
		case dots == 3 && portSuffix(s[end:]):
			return bits, end
		case dots == 3 || end == len(s) || s[end] != '.':
			return 0, 0
		}
		end++
	}
}

func ipv4(bits uint32) netip.Addr {
	var octets [4]byte
	binary.BigEndian.PutUint32(octets[:], bits)
	return netip.AddrFrom4(octets)
}

// portSuffix accepts what may follow an address: nothing, or a port, which
// RFC 7239 lets a proxy obfuscate as "_name".
func portSuffix(s string) bool {
	return s == "" || len(s) > 1 && s[0] == ':' && (s[1]-'0' <= 9 || s[1] == '_')
}

// appendSlash64 prints addr's /64 as netip would, but sooner. The zeros at
// its end are always the longest run.
func appendSlash64(text []byte, addr netip.Addr) []byte {
	bytes := addr.As16()
	rest := binary.BigEndian.Uint64(bytes[:8])
	if rest == 0 {
		return append(text, "::/64"...)
	}
	for ; rest != 0; rest <<= 16 {
		group := rest >> 48
		for shift := max(bits.Len64(group)-1, 0) &^ 3; shift >= 0; shift -= 4 {
			text = append(text, "0123456789abcdef"[group>>shift&15])
		}
		text = append(text, ':')
	}
	return append(text, ":/64"...)
}
