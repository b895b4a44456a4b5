package degrade_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/scupper-go/scupper/degrade"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
)

// greeting answers with whatever identifies the request, and then removes that from it.
func greeting(header ...string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		name := ""
		for key, values := range r.Header {
			name += values[0]
			delete(r.Header, key)
		}
		_, _ = io.WriteString(w, "hi "+name)
	})
}

func TestWhatHappensFurtherInCausesNoLeak(t *testing.T) {
	byAuthorization := append([]string{"Vary", "Authorization"}, public...)
	for name, test := range map[string]struct {
		credential string
		stack      func(*degrade.Ladder) http.Handler
	}{
		"cookie removed": {"Cookie", func(l *degrade.Ladder) http.Handler { return l.Shared().Handler(greeting()) }},
		"Vary removed":   {"Authorization", func(l *degrade.Ladder) http.Handler { return l.Handler(greeting(byAuthorization...)) }},
		"opaque wrapper": {"User", func(l *degrade.Ladder) http.Handler {
			return l.Handler(http.TimeoutHandler(l.PerUser(keyfunc.Header("User")).Handler(greeting(public...)), time.Hour, ""))
		}},
		"opaque wrapper and another ladder": {"User", func(l *degrade.Ladder) http.Handler {
			inner := Must(degrade.New(degrade.Config{})).PerUser(keyfunc.Header("User"))
			return l.Handler(http.TimeoutHandler(inner.Handler(greeting(public...)), time.Hour, ""))
		}},
	} {
		bubble(t, name, func(t *testing.T, l *degrade.Ladder, _ *origin) {
			Equal(t, "error", l.SetLevel(t.Context(), degrade.LevelStale), nil)
			h := test.stack(l)
			gets(t, h, "hi ann", "GET /", test.credential, "ann")
			gets(t, h, "hi ", "GET /")
		})
	}
}

func TestHeadersOfAuthenticationAreNotReplayed(t *testing.T) {
	bubble(t, "", func(t *testing.T, l *degrade.Ladder, o *origin) {
		o.header = append([]string{"X-Refreshed-Token", "ann's", "Etag", "a"}, public...)
		h := l.Handler(o)
		Serve(h, Request("GET /"))
		o.status = 500
		Serve(h, Request("GET /")).Header()["Etag"][0] += " changed in place"
		header := Serve(h, Request("GET /")).Header()
		Equal(t, "headers", header.Get("Etag")+header.Get("X-Refreshed-Token"), "a")
	})
}

func TestOutgoingCallsThatAreNotAlikeShareNothing(t *testing.T) {
	for name, distinguish := range map[string]func(outer, sent *http.Request){
		"credentials added further in": func(_, sent *http.Request) { sent.Header.Set("Authorization", "ann") },
		"a header in another spelling": func(outer, _ *http.Request) { outer.Header["X-API-Key"] = []string{"ann"} },
		"a body":                       func(outer, _ *http.Request) { outer.Body = io.NopCloser(strings.NewReader("query")) },
	} {
		bubble(t, name, func(t *testing.T, l *degrade.Ladder, o *origin) {
			r := Request("GET http://a.test/")
			distinguish(r, Request("GET /"))
			response := Must(l.Shared().Transport(RoundTripper(func(r *http.Request) (*http.Response, error) {
				response := Serve(o, r).Result()
				response.Request = r.Clone(r.Context())
				distinguish(Request("GET /"), response.Request)
				return response, nil
			})).RoundTrip(r))
			Must(io.ReadAll(response.Body))
			Equal(t, "entries", l.Stats().Entries, 0)
		})
	}
}

func TestWhatMustNotReplaceOrRestoreAPage(t *testing.T) {
	for name, handler := range map[string]func(http.ResponseWriter, *degrade.Cache){
		"an error after the first bytes": func(w http.ResponseWriter, _ *degrade.Cache) { w.WriteHeader(http.StatusInternalServerError) },
		"a trailer":                      func(w http.ResponseWriter, _ *degrade.Cache) { w.Header().Set(http.TrailerPrefix+"Sum", "1") },
		"a write that overtakes it":      func(_ http.ResponseWriter, cache *degrade.Cache) { Serve(cache.Handler(OK), Request("DELETE /")) },
	} {
		bubble(t, name, func(t *testing.T, l *degrade.Ladder, _ *origin) {
			cache := l.Shared()
			cache.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				_, _ = io.WriteString(w, "part")
				handler(w, cache)
			})).ServeHTTP(httptest.NewRecorder(), Request("GET /"))
			Equal(t, "entries", l.Stats().Entries, 0)
		})
	}
}

func TestPublicPageUnderBothLayersIsRefreshedAndCanBeUpgraded(t *testing.T) {
	bubble(t, "", func(t *testing.T, l *degrade.Ladder, o *origin) {
		Equal(t, "error", l.SetLevel(t.Context(), degrade.LevelStale), nil)
		o.header = public
		h := l.Handler(l.Shared().Handler(o))
		for _, want := range []string{"v1", "v1", "v2", "v2"} {
			gets(t, h, want, "GET /")
			time.Sleep(5 * time.Second)
		}
		gets(t, h, "v3", "GET /", "Upgrade", "websocket")
	})
}
