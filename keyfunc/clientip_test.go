package keyfunc_test

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
)

const (
	xff   = "X-Forwarded-For"
	proxy = "10.0.0.1:443"
)

var inside = Must(keyfunc.ParseNetworks("10.0.0.0/8, fd00::/8"))

func from(peer, header string, lines ...string) *http.Request {
	r := &http.Request{RemoteAddr: peer, Header: http.Header{}}
	for _, line := range lines {
		r.Header.Add(header, line)
	}
	return r
}

var addressForms = map[string]string{
	"203.0.113.9": "203.0.113.9", "203.0.113.9:51000": "203.0.113.9", "[203.0.113.9]:1": "203.0.113.9",
	"::ffff:203.0.113.9": "203.0.113.9", "[::ffff:cb00:7109]:80": "203.0.113.9", "64:ff9b::cb00:7109": "203.0.113.9",
	"2001:db8::1": "2001:db8::/64", "[2001:db8::1]": "2001:db8::/64", "[2001:DB8:0:0:9::1]:443": "2001:db8::/64",
	"[fe80::1%eth0]:1": "fe80::/64", "2001:db8:0:1:0:0:0:1:46532": "2001:db8:0:1::/64",
	"unknown": "", "_hidden": "", "@": "", "203.0.113.09": "", "203.0.113.256": "", "203.0.113": "", "203.0.113.9.1": "",
	"203.0.113.9x": "", "[2001:db8::1": "", "[2001:db8::1]x": "", "example.com:80": "",
}

func TestAddressForms(t *testing.T) {
	peer, proxied := keyfunc.Peer(), Must(keyfunc.ClientIP(keyfunc.Proxies{Header: xff, Trusted: inside}))
	rfc := Must(keyfunc.ClientIP(keyfunc.Proxies{Header: "Forwarded", Trusted: inside}))
	for form, want := range addressForms {
		Equal(t, "peer "+form, peer(from(form, "")), want)
		Equal(t, "entry "+form, proxied(from(proxy, xff, "192.0.2.1, "+form)), want)
		Equal(t, "node "+form, rfc(from(proxy, "Forwarded", `for=192.0.2.1, for="`+form+`"`)), want)
	}
	Equal(t, "no peer", peer(from("", "")), "")
}

func TestClientIP(t *testing.T) {
	trusted, hops := keyfunc.Proxies{Header: " x-forwarded-for", Trusted: inside}, keyfunc.Proxies{Header: xff, Hops: 2}
	rfc := keyfunc.Proxies{Header: "Forwarded", Trusted: inside}
	const client = "203.0.113.9"
	for name, test := range map[string]struct {
		proxies keyfunc.Proxies
		request *http.Request
		want    string
	}{
		"no trust by default":     {keyfunc.Proxies{}, from(client+":1", xff, "192.0.2.1"), client},
		"untrusted peer":          {trusted, from(client+":1", xff, "192.0.2.1"), client},
		"rightmost untrusted":     {trusted, from(proxy, xff, "192.0.2.1, 203.0.113.9,10.1.1.1 ,\tfd00::2"), client},
		"several lines":           {trusted, from(proxy, xff, "192.0.2.1", client, "10.1.1.1"), client},
		"empty elements":          {trusted, from(proxy, xff, "203.0.113.9,, ,", ""), client},
		"junk is not skipped":     {trusted, from(proxy, xff, "192.0.2.1, unknown, 10.1.1.1"), ""},
		"junk further left":       {trusted, from(proxy, xff, "\xff\"], 203.0.113.9"), client},
		"all trusted":             {trusted, from(proxy, xff, "10.2.2.2, 10.1.1.1"), "10.2.2.2"},
		"endless trusted chain":   {trusted, from(proxy, xff, strings.Repeat("10.1.1.1,", 1000)), ""},
		"no header":               {trusted, from(proxy, ""), "10.0.0.1"},
		"only the named header":   {trusted, from(proxy, "X-Real-IP", client), "10.0.0.1"},
		"mapped peer":             {trusted, from("[::ffff:10.0.0.1]:1", xff, client), client},
		"mapped network":          {keyfunc.Proxies{Header: xff, Trusted: []netip.Prefix{netip.MustParsePrefix("::ffff:10.0.0.0/104")}}, from(proxy, xff, client), client},
		"hops":                    {hops, from("198.51.100.1:1", xff, "192.0.2.1,203.0.113.9,198.51.100.7"), client},
		"too few hops":            {hops, from("198.51.100.1:1", xff, "192.0.2.1"), ""},
		"hops, untrusted peer":    {keyfunc.Proxies{Header: xff, Hops: 1, Trusted: inside}, from(client+":1", xff, "192.0.2.1"), client},
		"single value":            {keyfunc.Proxies{Header: "X-Real-IP", Trusted: inside}, from(proxy, "X-Real-IP", "192.0.2.1", " 203.0.113.9 "), client},
		"socket, not trusted":     {trusted, from("@", xff, client), ""},
		"socket trust is not TCP": {keyfunc.Proxies{Header: xff, Unix: true}, from(client+":1", xff, "192.0.2.1"), client},
		"wider IPv6 prefix":       {keyfunc.Proxies{IPv6Prefix: 48}, from("[2001:db8:1:2::1]:1", ""), "2001:db8:1::/48"},
		"parameters":              {rfc, from(proxy, "Forwarded", `by=192.0.2.1;FOR="203.0.113.9:_p"; proto=https, for=10.1.1.1`), client},
		"quoted separators":       {rfc, from(proxy, "Forwarded", `for=203.0.113.9;host="a,for=192.0.2.1;\",for=192.0.2.2"`), client},
		"quote left open":         {rfc, from(proxy, "Forwarded", `for="192.0.2.1, for=203.0.113.9`), client},
		"element with no for":     {rfc, from(proxy, "Forwarded", `for=192.0.2.1, proto=https`), ""},
		"element with two":        {rfc, from(proxy, "Forwarded", `for=203.0.113.9;for=192.0.2.1`), ""},
	} {
		peer := test.request.RemoteAddr
		Equal(t, name, Must(keyfunc.ClientIP(test.proxies))(test.request), test.want)
		Equal(t, "RemoteAddr", test.request.RemoteAddr, peer)
	}
}

func TestProxyOnARealUnixSocket(t *testing.T) {
	socket, key := filepath.Join(t.TempDir(), "s"), Must(keyfunc.ClientIP(keyfunc.Proxies{Header: xff, Unix: true}))
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { Must(io.WriteString(w, key(r))) })}
	listener := Must(net.Listen("unix", socket))
	go func() { _ = server.Serve(listener) }()
	defer server.Close()

	transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", socket) }}
	response := Must(transport.RoundTrip(Request("GET http://socket/", xff, "203.0.113.9")))
	defer response.Body.Close()
	Equal(t, "key", string(Must(io.ReadAll(response.Body))), "203.0.113.9")
}

func TestBadProxies(t *testing.T) {
	for field, proxies := range map[string]keyfunc.Proxies{
		"Header needs": {Header: xff}, "Header is required": {Hops: 1}, "Header is \"": {Header: "A, B", Hops: 1},
		"Hops": {Hops: -1}, "IPv6Prefix": {IPv6Prefix: 129}, "Trusted[0]": {Header: xff, Trusted: []netip.Prefix{{}}},
	} {
		_, err := keyfunc.ClientIP(proxies)
		ErrorNames(t, err, "Proxies."+field)
	}
}

func TestUnconfiguredProxyIsLoggedOnce(t *testing.T) {
	log := new(Log)
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(log, nil)))

	key := keyfunc.Peer()
	key(from("203.0.113.9:1", xff, "192.0.2.1"))
	key(from(proxy, "Accept", "*/*"))
	Must(keyfunc.ClientIP(keyfunc.Proxies{Header: xff, Trusted: inside}))(from(proxy, xff, "10.1.1.1"))
	Equal(t, "log", log.String(), "")
	Parallel(10, func(int) { key(from(proxy, xff, "192.0.2.1")) })
	Equal(t, "lines", strings.Count(log.String(), "keyfunc.ClientIP"), 1)
}

func TestFrom(t *testing.T) {
	office := Must(keyfunc.ParseNetworks(" 2001:DB8::1;203.0.113.0/24\n10.0.0.0/8"))
	direct, proxied := Must(keyfunc.From(keyfunc.Proxies{}, office...)), Must(keyfunc.From(keyfunc.Proxies{Header: xff, Trusted: inside}, office...))
	Equal(t, "peer inside", direct(from("[2001:db8::1]:1", "")), true)
	Equal(t, "its neighbour", direct(from("[2001:db8::2]:1", "")), false)
	Equal(t, "forged header", direct(from("192.0.2.1:1", xff, "203.0.113.9")), false)
	Equal(t, "a stranger through an unconfigured proxy", direct(from(proxy, xff, "192.0.2.1")), false)
	Equal(t, "client inside", proxied(from(proxy, xff, "203.0.113.9")), true)
	Equal(t, "client outside", proxied(from(proxy, xff, "203.0.113.9, 192.0.2.1")), false)
	Equal(t, "unknown client", proxied(from(proxy, xff, "unknown")), false)

	Equal(t, "a stranger through a CDN", direct(from(proxy, "CF-Connecting-IP", "192.0.2.1")), false)
	Equal(t, "a stranger in another header", proxied(from(proxy, "X-Real-IP", "192.0.2.1")), false)

	for list, cause := range map[string]string{
		"10.0.0.0/8, 10.0.0/8": `"10.0.0/8"`, "203.0.113.9/2": "ambiguous", "192.168.1.0 255.255.255.0": "255.255", "fe80::%eth0/64": "eth0", " ": "empty",
	} {
		_, err := keyfunc.ParseNetworks(list)
		ErrorNames(t, err, cause)
	}
}

// Whatever the client sent, the entry that the proxy appended decides.
func FuzzForgedForwarding(f *testing.F) {
	f.Add(`192.0.2.1, 10.0.0.1`)
	f.Add(`for="[::1]:80";by=x, for="\`)
	plain, rfc := Must(keyfunc.ClientIP(keyfunc.Proxies{Header: xff, Trusted: inside})), Must(keyfunc.ClientIP(keyfunc.Proxies{Header: "Forwarded", Trusted: inside}))
	f.Fuzz(func(t *testing.T, forged string) {
		rfc(from(proxy, "Forwarded", forged))
		Equal(t, xff, plain(from(proxy, xff, forged+", 203.0.113.9")), "203.0.113.9")
		Equal(t, "Forwarded", rfc(from(proxy, "Forwarded", forged+`, for="203.0.113.9:1";proto=https`)), "203.0.113.9")
	})
}

// A key is always an address as netip prints it, and agrees with netip.
func FuzzPeer(f *testing.F) {
	for form := range addressForms {
		f.Add(form)
	}
	peer := keyfunc.Peer()
	f.Fuzz(func(t *testing.T, text string) {
		key := peer(from(text, ""))
		if addr, err := netip.ParseAddrPort(text); err == nil && addr.Addr().Is4() {
			Equal(t, "key", key, addr.Addr().String())
		}
		if strings.Contains(key, "/") {
			Equal(t, "key", key, netip.MustParsePrefix(key).Masked().String())
		} else if key != "" {
			Equal(t, "key", key, netip.MustParseAddr(key).String())
		}
	})
}
