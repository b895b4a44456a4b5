package degrade_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/scupper-go/scupper/degrade"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
)

func TestEarlyHintsThroughAProxyLoseNoMark(t *testing.T) {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusEarlyHints)
		w.Header().Set("Cache-Control", "public")
		_, _ = io.WriteString(w, "page")
	}))
	defer upstream.Close()
	proxy := httputil.NewSingleHostReverseProxy(Must(url.Parse(upstream.URL)))
	for _, opaque := range []bool{false, true} {
		l, other := Must(degrade.New(degrade.Config{})), Must(degrade.New(degrade.Config{}))
		Equal(t, "error", l.SetLevel(t.Context(), degrade.LevelReduced), nil)
		inners := []http.Handler{l.Reduce(OK, proxy), l.PerUser(nil).Handler(proxy)}
		if !opaque {
			inners = append(inners, other.PerUser(keyfunc.Peer()).Handler(proxy))
		}
		for _, inner := range inners {
			if opaque {
				inner = http.TimeoutHandler(inner, time.Minute, "")
			}
			server := httptest.NewServer(l.Handler(inner))
			response := Must(server.Client().Get(server.URL))
			Equal(t, "body", string(Must(io.ReadAll(response.Body))), "page")
			_ = response.Body.Close()
			server.Close()
			Equal(t, "entries", l.Stats().Entries, 0)
		}
	}
}

func TestEachEncodingKeepsItsCopy(t *testing.T) {
	compressing := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		encoding := r.Header.Get("Accept-Encoding")
		r.Header.Del("Accept-Encoding")
		if encoding != "" {
			w.Header().Set("Content-Encoding", encoding)
			w.Header().Set("Vary", "Accept-Encoding")
		}
		_, _ = io.WriteString(w, "page "+encoding)
	})
	for _, order := range []string{",gzip", "gzip,"} {
		bubble(t, order, func(t *testing.T, l *degrade.Ladder, _ *origin) {
			cache := l.Shared()
			for _, h := range []http.Handler{compressing, &origin{status: 500}} {
				for encoding := range strings.SplitSeq(order, ",") {
					r := Request("GET /")
					if encoding != "" {
						r.Header.Set("Accept-Encoding", encoding)
					}
					Equal(t, "body", fetch(cache, "handler", h, r), "page "+encoding)
					time.Sleep(time.Second)
				}
			}
			Serve(cache.Handler(http.NotFoundHandler()), Request("GET /"))
			Equal(t, "entries after a 404", l.Stats().Entries, 0)
		})
	}
}

func TestOnlyA304ForItsVersionRenewsACopy(t *testing.T) {
	const date = "Mon, 01 Jan 1990 00:00:00 GMT"
	for name, test := range map[string]struct {
		request, response []string
		renewed           bool
	}{
		"same tag":     {[]string{"If-None-Match", `"a"`}, []string{"Etag", `W/"a"`}, true},
		"tag implied":  {[]string{"If-None-Match", `"a"`}, nil, true},
		"same date":    {[]string{"If-Modified-Since", date}, nil, true},
		"another tag":  {[]string{"If-None-Match", `"b"`}, []string{"Etag", `"b"`}, false},
		"a later date": {[]string{"If-Modified-Since", "Tue, 01 Jan 2030 00:00:00 GMT"}, nil, false},
		"now private":  {[]string{"If-None-Match", `"a"`}, []string{"Cache-Control", "private"}, false},
	} {
		for _, side := range []string{"handler", "transport"} {
			bubble(t, name+" "+side, func(t *testing.T, l *degrade.Ladder, _ *origin) {
				cache := l.Shared()
				fetch(cache, side, &origin{header: []string{"Etag", `"a"`, "Last-Modified", date}}, Request("GET /"))
				for range 3 {
					time.Sleep(40 * time.Minute)
					fetch(cache, side, &origin{status: 304, header: test.response}, Request("GET /", test.request...))
				}
				Equal(t, "renewed", isKept(cache, side, Request("GET /")), test.renewed)
			})
		}
	}
}

func TestConditionalGetAtTheStaleLevel(t *testing.T) {
	bubble(t, "", func(t *testing.T, l *degrade.Ladder, o *origin) {
		Equal(t, "error", l.SetLevel(t.Context(), degrade.LevelStale), nil)
		o.header = []string{"Etag", `"a"`}
		cache := l.Shared()
		for _, side := range []string{"handler", "transport"} {
			page := fetch(cache, side, o, Request("GET /"))
			Equal(t, "body for the same version", fetch(cache, side, o, Request("GET /", "If-None-Match", `"z", W/"a"`)), "")
			Equal(t, "body for another", fetch(cache, side, o, Request("GET /", "If-None-Match", `"z"`)), page)
		}
		Equal(t, "status", Serve(cache.Handler(o), Request("GET /", "If-None-Match", `"a"`)).Code, 304)
		Equal(t, "calls", o.calls.Load(), 2)
	})
}

func TestTheFirstAgeOfAListStands(t *testing.T) {
	bubble(t, "", func(t *testing.T, l *degrade.Ladder, o *origin) {
		o.header = []string{"Age", "7200, 0"}
		cache := l.Shared()
		fetch(cache, "handler", o, Request("GET /"))
		Equal(t, "kept", isKept(cache, "handler", Request("GET /")), false)
	})
}
