package keyfunc

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"unicode"
)

// From returns a matcher, for Options.Skip, that reports whether the client is in
// one of the networks. It finds the client as [ClientIP] does and tests the whole
// address. It does not match the peer's own address if the request carries a
// well-known forwarding header: a proxy in those networks passes on anyone's.
func From(proxies Proxies, prefixes ...netip.Prefix) (func(*http.Request) bool, error) {
	resolver, err := proxies.resolver()
	if err != nil {
		return nil, err
	}
	nets, err := newNetworks(prefixes)
	if err != nil {
		return nil, fmt.Errorf("keyfunc: From: prefixes%w", err)
	}
	return func(r *http.Request) bool {
		client, proxied := resolver.client(r)
		return nets.contains(parseNode(client)) && (proxied || resolver.forwardingHeader(r, allForwarding) == "")
	}, nil
}

// ParseNetworks reads a list of CIDR prefixes or single addresses, separated by
// commas, semicolons or white space, as from a flag. An empty list is an error.
func ParseNetworks(list string) ([]netip.Prefix, error) {
	var prefixes []netip.Prefix
	for field := range strings.FieldsFuncSeq(list, func(c rune) bool { return c == ',' || c == ';' || unicode.IsSpace(c) }) {
		prefix, err := netip.ParsePrefix(field)
		if addr, notAddr := netip.ParseAddr(field); notAddr == nil && addr.Zone() == "" && !strings.HasPrefix(field, "255.") { // not a netmask
			prefix, err = addr.Prefix(addr.BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("keyfunc: %.60q is not an address or a prefix such as 10.0.0.0/8", field)
		}
		if prefix != prefix.Masked() {
			return nil, fmt.Errorf("keyfunc: %q is ambiguous; write %v for the network or %v for the address", field, prefix.Masked(), prefix.Addr())
		}
		prefixes = append(prefixes, prefix)
	}
	if len(prefixes) == 0 {
		return nil, errors.New("keyfunc: the list of networks is empty")
	}
	return prefixes, nil
}

type networks []netip.Prefix

// newNetworks checks the prefixes and unmaps them, as parseNode does addresses.
// An error begins with the index of the bad one.
func newNetworks(prefixes []netip.Prefix) (networks, error) {
	const mappedBits = 96
	nets := make(networks, len(prefixes))
	for i, prefix := range prefixes {
		if !prefix.IsValid() {
			return nil, fmt.Errorf("[%d] is not a valid prefix", i)
		}
		if prefix.Addr().Is4In6() && prefix.Bits() >= mappedBits {
			prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-mappedBits)
		}
		nets[i] = prefix
	}
	return nets, nil
}

func (nets networks) contains(addr netip.Addr) bool {
	for i := range nets {
		if nets[i].Contains(addr) {
			return true
		}
	}
	return false
}
