package keyfunc

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// Proxies describes what stands between clients and this server. The zero value
// trusts nothing, so the client is the peer.
type Proxies struct {
	// Header is the one header that the proxies write: X-Forwarded-For,
	// Forwarded, or one with a single address, such as X-Real-IP or
	// CF-Connecting-IP. It needs Trusted, Hops or Unix.
	Header string

	// Trusted lists the proxies' networks. The client is the first address from
	// the right that is outside them.
	Trusted []netip.Prefix

	// Hops is the number of entries that the proxies add to the header: the
	// client is that many from the right. Set alone it trusts every peer, so the
	// server must be reachable only through the proxies. With Trusted or Unix,
	// the peer must also be one of those.
	Hops int

	// Unix trusts peers on a Unix socket.
	Unix bool

	// IPv6Prefix is the number of leading bits that identify an IPv6 client.
	// Zero means 64.
	IPv6Prefix int
}

const (
	forwardedFor = "X-Forwarded-For"
	forwarded    = "Forwarded"

	// maxHops bounds the work spent on one header. No real chain is this long.
	maxHops = 32
)

func (p Proxies) resolver() (*resolver, error) {
	header := http.CanonicalHeaderKey(strings.TrimSpace(p.Header))
	trusts := len(p.Trusted) > 0 || p.Hops > 0 || p.Unix
	switch {
	case p.Hops < 0 || p.Hops > maxHops:
		return nil, fmt.Errorf("keyfunc: Proxies.Hops is %d, must be 0 to %d", p.Hops, maxHops)
	case p.IPv6Prefix < 0 || p.IPv6Prefix > 128:
		return nil, fmt.Errorf("keyfunc: Proxies.IPv6Prefix is %d, must be 0 to 128", p.IPv6Prefix)
	case strings.ContainsAny(header, " \t,:;"):
		return nil, fmt.Errorf("keyfunc: Proxies.Header is %q, must be the name of one header", p.Header)
	case header == "" && trusts:
		return nil, errors.New("keyfunc: Proxies.Header is required with Trusted, Hops or Unix")
	case header != "" && !trusts:
		return nil, errors.New("keyfunc: Proxies.Header needs Trusted, Hops or Unix to say whom to believe")
	}
	trusted, err := newNetworks(p.Trusted)
	if err != nil {
		return nil, fmt.Errorf("keyfunc: Proxies.Trusted%w", err)
	}
	return &resolver{header: header, trusted: trusted, hops: p.Hops, unix: p.Unix}, nil
}

// resolver finds the client behind the proxies.
type resolver struct {
	header  string
	trusted networks
	hops    int
	unix    bool
}

// client returns the text that names the client, which may be junk, and whether
// it came from a trusted proxy's header.
func (res *resolver) client(r *http.Request) (client string, proxied bool) {
	if res.header == "" || !res.trusts(r.RemoteAddr) {
		return r.RemoteAddr, false
	}
	lines := r.Header[res.header]
	return res.walk(r.RemoteAddr, lines), len(lines) > 0
}

// Headers that show a proxy at work. Every request may be checked for the first.
var (
	usualForwarding = []string{forwardedFor, forwarded, "X-Real-Ip"}
	allForwarding   = append([]string{
		"Cf-Connecting-Ip", "Cloudfront-Viewer-Address", "Fastly-Client-Ip", "Fly-Client-Ip", "True-Client-Ip", "Via",
		"X-Client-Ip", "X-Envoy-External-Address", "X-Forwarded-Host", "X-Forwarded-Proto",
	}, usualForwarding...)
)

// forwardingHeader returns the configured header or one of names if r has it, or "".
func (res *resolver) forwardingHeader(r *http.Request, names []string) string {
	if res.header != "" && r.Header[res.header] != nil {
		return res.header
	}
	for _, name := range names {
		if r.Header[name] != nil {
			return name
		}
	}
	return ""
}

func (res *resolver) walk(peer string, lines []string) string {
	client, seen := peer, 0
	for _, line := range slices.Backward(lines) {
		for line != "" {
			var entry string
			if line, entry = res.cutLast(line); entry == "" {
				continue // an empty list element is no hop
			}
			client = entry
			seen++
			if seen == res.hops || res.hops == 0 && !res.trusted.contains(parseNode(entry)) {
				return client
			}
			if seen == maxHops || res.hops > 0 && !parseNode(entry).IsValid() {
				return ""
			}
		}
	}
	if seen > 0 && seen < res.hops {
		return "" // the request went round a proxy
	}
	return client
}

func (res *resolver) trusts(peer string) bool {
	if len(res.trusted) == 0 && !res.unix {
		return true // Hops alone
	}
	return res.trusted.contains(parseNode(peer)) || res.unix && (peer == "" || peer[0] == '@' || peer[0] == '/')
}

// cutLast splits the last hop's address from a line of the header.
func (res *resolver) cutLast(line string) (rest, entry string) {
	if res.header == forwarded {
		return cutLastForwarded(line)
	}
	comma := strings.LastIndexByte(line, ',')
	return line[:max(comma, 0)], strings.TrimSpace(line[comma+1:])
}
