package keyfunc_test

import (
	"context"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"testing"

	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
)

func TestValues(t *testing.T) {
	long, hashed := strings.Repeat("x", 200), keyfunc.Hash("s3cret")
	r := Request("GET /?tenant=acme&api_key=s3cret", "X-Tenant", " acme ", "X-API-Key", "s3cret", "X-Long", long, "Cookie", "a=b; sid=s3cret")
	for name, test := range map[string]struct {
		key  keyfunc.Func
		want string
	}{
		"header":         {keyfunc.Header("x-tenant"), "acme"},
		"host":           {keyfunc.Header("host"), "example.com"},
		"secret header":  {keyfunc.Header("X-API-Key"), hashed},
		"long header":    {keyfunc.Header("X-Long"), keyfunc.Hash(long)},
		"missing secret": {keyfunc.Header("X-Token"), ""},
		"marked secret":  {keyfunc.Secret(keyfunc.Header("X-Tenant")), keyfunc.Hash("acme")},
		"query":          {keyfunc.Query("tenant"), "acme"},
		"secret query":   {keyfunc.Query("api_key"), hashed},
		"cookie":         {keyfunc.Cookie("sid"), hashed},
		"missing cookie": {keyfunc.Cookie("other"), ""},
	} {
		Equal(t, name, test.key(r), test.want)
	}
	Equal(t, "hash length", len(hashed), 22)

	for value, want := range map[string]string{
		"Bearer s3cret": hashed, "bearer s3cret": hashed, " BEARER \t s3cret ": hashed, "Bearers3cret": "", "Bearer ": "", "Basic s3cret": "", "": "",
	} {
		Equal(t, value, keyfunc.Bearer()(Request("GET /", "Authorization", value)), want)
	}
}

func TestContext(t *testing.T) {
	type key struct{}
	type userID string
	for value, want := range map[any]string{
		"ann": "ann", userID("bo"): "bo", -7: "-7", uint8(7): "7", netip.IPv6Loopback(): "::1", nil: "", new(int): "0", (*string)(nil): "", new("cy"): "cy", 1234567890.0: "1234567890", float32(0.1): "0.1", (*url.URL)(nil): "",
	} {
		Equal(t, "key", keyfunc.Context(key{})(Request("GET /").WithContext(context.WithValue(t.Context(), key{}, value))), want)
	}
}

func fixed(keys ...string) (funcs []keyfunc.Func) {
	for _, key := range keys {
		funcs = append(funcs, func(*http.Request) string { return key })
	}
	return funcs
}

func TestCombinedKeysStayApart(t *testing.T) {
	parts := []string{"", "a", "ab", "bc", "c", "1:a", "0:", "#1:a", "#0:#1:a"}
	joined, first := map[string]bool{}, map[string]bool{}
	for _, a := range parts {
		for _, b := range parts {
			joined[keyfunc.Join(fixed(a, b)...)(nil)] = true
			first[keyfunc.First(fixed(a, b)...)(nil)] = true
		}
	}
	Equal(t, "joined keys", len(joined), len(parts)*len(parts))
	Equal(t, "first-of keys", len(first), 2*len(parts)-1)
	Equal(t, "all unknown", keyfunc.Join(fixed("", "")...)(nil), "")
	Equal(t, "first known", keyfunc.First(fixed("a", "b")...)(nil), "a")
	for _, combine := range []func(...keyfunc.Func) keyfunc.Func{keyfunc.Join, keyfunc.First} {
		Equal(t, "ambiguous", keyfunc.Secret(combine(fixed("", keyfunc.Ambiguous, "a")...))(nil), keyfunc.Ambiguous)
	}
}

func TestFingerprint(t *testing.T) {
	key := keyfunc.Fingerprint()
	page := key(Request("GET /", "User-Agent", "a", "Accept", "text/html"))
	Equal(t, "same program, other request", key(Request("POST /x", "User-Agent", "a", "Accept", "*/*")), page)
	Equal(t, "other language is the same", key(Request("GET /", "User-Agent", "a", "Accept-Language", "de")) == page, false)
	Equal(t, "no headers", key(Request("GET /")), "")
}

func TestRouteIsNeverThePath(t *testing.T) {
	mux, api := http.NewServeMux(), http.NewServeMux()
	mux.Handle("GET /users/{id}", OK)
	mux.Handle("/files/{dir}/", OK)
	mux.Handle("/api/", api)
	api.Handle("/api/orders/{id}", OK)
	route := keyfunc.Route(mux)
	for i := range 1000 {
		id := strconv.Itoa(i)
		Equal(t, "route", route(Request("GET /users/"+id)), "GET /users/{id}")
		Equal(t, "unclean path", route(Request("GET /x/../users/"+id)), "GET /users/{id}")
		Equal(t, "nested mux", route(Request("GET /api/orders/"+id)), "/api/orders/{id}")
		Equal(t, "no route", route(Request("GET /"+id)), keyfunc.Unmatched)
		Equal(t, "wrong method", route(Request("PUT /users/"+id)), keyfunc.Unmatched)
		Equal(t, "redirected CONNECT", route(Request("CONNECT /files/"+id)), keyfunc.Unmatched)
	}
}
