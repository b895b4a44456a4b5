package ratelimit_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/ratelimit"
)

func TestHeadersThroughAProxy(t *testing.T) {
	for _, c := range []struct {
		style               ratelimit.Headers
		name                string // of the upstream's limiter
		proxy, origin, want string
	}{
		{ratelimit.HeadersIETF, "origin", "50/d", "90/d", `"n0";q=50;w=86400,"origin";q=90;w=86400`},
		{ratelimit.HeadersIETF, "n0", "50/d", "90/d", `"n0";q=50;w=86400`},
		{ratelimit.HeadersIETF, "n0", "90/d", "50/d", `"n0";q=50;w=86400`},
		{ratelimit.HeadersLegacy, "origin", "50/d", "90/d", "50"},
		{ratelimit.HeadersLegacy, "origin", "90/d", "50/d", "50"},
	} {
		limited := func(name, text string, next http.Handler) *httptest.Server {
			l := Must(ratelimit.New(ratelimit.Config{Name: name, Headers: c.style, Rules: []ratelimit.Rule{{Limit: limit(text)}}}))
			server := httptest.NewServer(l.Handler(next))
			t.Cleanup(server.Close)
			return server
		}
		origin := limited(c.name, c.origin, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/hints" {
				w.WriteHeader(http.StatusEarlyHints)
			}
		}))
		proxy := limited("n0", c.proxy, httputil.NewSingleHostReverseProxy(Must(url.Parse(origin.URL))))
		for i := range 40 {
			response := Must(proxy.Client().Get(proxy.URL + []string{"/hints", "/"}[i%2]))
			_ = response.Body.Close()
			terms, left := response.Header["Ratelimit-Policy"], response.Header["Ratelimit"]
			if c.style == ratelimit.HeadersLegacy {
				terms, left = response.Header["X-Ratelimit-Limit"], response.Header["X-Ratelimit-Remaining"]
			}
			Equal(t, "limits", strings.Join(terms, ","), c.want)
			Equal(t, "remainders", len(left), len(terms))
		}
	}
}

func TestEditingHeadersInPlaceChangesNoOtherResponse(t *testing.T) {
	for _, style := range []ratelimit.Headers{ratelimit.HeadersIETF, ratelimit.HeadersLegacy} {
		h := stacked(style, "2/h")
		for range 200 {
			for name, values := range Serve(h, httptest.NewRequest("POST", "/", strings.NewReader("body"))).Header() {
				Equal(t, name+" is edited already", values[0] == "edited", false)
				values[0] = "edited"
			}
		}
	}
}
