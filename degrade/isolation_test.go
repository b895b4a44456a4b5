package degrade_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/degrade"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/ratelimit"
)

// from returns a request from the client with this number.
func from(client int, line string, headers ...string) *http.Request {
	r := Request(line, headers...)
	r.RemoteAddr = fmt.Sprintf("10.0.%d.%d:1", client/256, client%256)
	return r
}

func sized(size int) http.Handler {
	body := strings.Repeat("x", size)
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) })
}

func isKept(g guard, side string, r *http.Request) bool {
	return !strings.HasSuffix(fetch(g, side, &origin{status: 500}, r), "failed")
}

func TestAnyCredentialKeepsAPageFromBeingShared(t *testing.T) {
	for _, name := range []string{"Api-Key", "X-Auth-Token", "Ocp-Apim-Subscription-Key", "X-Session-Id"} {
		for _, side := range []string{"handler", "transport"} {
			bubble(t, name+" "+side, func(t *testing.T, l *degrade.Ladder, _ *origin) {
				cache := l.Shared()
				fetch(cache, side, greeting(), Request("GET http://a.test/", name, "alice"))
				fetch(cache, side, greeting(), Request("GET http://a.test/?"+name+"=alice"))
				for _, r := range []*http.Request{
					Request("GET http://a.test/", name, "bob"), Request("GET http://a.test/"), Request("GET http://a.test/?" + name + "=bob"),
				} {
					Equal(t, "given to Bob", isKept(cache, side, r), false)
				}
			})
		}
	}
}

func TestCredentialExchangedFurtherInCausesNoLeak(t *testing.T) {
	bubble(t, "", func(t *testing.T, l *degrade.Ladder, o *origin) {
		o.header = append([]string{"Vary", "Api-Key"}, public...)
		exchanging := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.Header = http.Header{"User": r.Header["Api-Key"]}
			o.ServeHTTP(w, r)
		})
		for range 2 {
			fetch(l, "handler", exchanging, Request("GET /", "Api-Key", "alice"))
			Equal(t, "given to a stranger", isKept(l, "handler", Request("GET /")), false)
		}
	})
}

func TestOutcomesThatDropASharedCopy(t *testing.T) {
	token := []string{"Authorization", "x"}
	for name, test := range map[string]struct {
		requests []*http.Request
		status   int
		header   []string
		dropped  bool
	}{
		"POST sent to the login": {[]*http.Request{from(2, "POST /a")}, 303, []string{"Location", "/login?next=/a"}, false},
		"POST sent back":         {[]*http.Request{from(2, "POST /a")}, 303, []string{"Location", "/a"}, true},
		"DELETE":                 {[]*http.Request{from(2, "DELETE /a")}, 204, nil, true},
		"DELETE with an option":  {[]*http.Request{from(2, "DELETE /a?id=1&force=1")}, 204, nil, true},
		"DELETE of another":      {[]*http.Request{from(2, "DELETE /a?id=2")}, 204, nil, false},
		"users' 404s":            {[]*http.Request{from(2, "GET /a?id=1", token...), from(3, "GET /a?id=1", token...)}, 404, nil, false},
		"a user's private page":  {[]*http.Request{from(1, "GET /a?id=1", token...)}, 0, []string{"Cache-Control", "private"}, false},
		"a user's 410":           {[]*http.Request{from(2, "GET /a?id=1", token...)}, 410, nil, true},
		"a stranger's 404":       {[]*http.Request{from(2, "GET /a?id=1")}, 404, nil, true},
		"404 to HEAD":            {[]*http.Request{from(2, "HEAD /a?id=1")}, 404, nil, false},
		"a newcomer's cookie":    {[]*http.Request{from(2, "GET /a?id=1")}, 0, append([]string{"Set-Cookie", "a=b"}, public...), false},
		"one client's 403s":      {[]*http.Request{from(2, "GET /a?id=1"), from(2, "GET /a?id=1")}, 403, nil, false},
		"two clients' 403s":      {[]*http.Request{from(2, "GET /a?id=1"), from(3, "GET /a?id=1")}, 403, nil, true},
		"the fetcher's 403":      {[]*http.Request{from(1, "GET /a?id=1")}, 403, nil, true},
	} {
		for _, side := range []string{"handler", "transport"} {
			bubble(t, name+" "+side, func(t *testing.T, l *degrade.Ladder, _ *origin) {
				for _, cache := range []guard{l, l.Shared()} {
					fetch(cache, side, &origin{header: public}, from(1, "GET /a?id=1"))
					for _, r := range test.requests {
						fetch(cache, side, &origin{status: test.status, header: test.header}, r)
					}
					Equal(t, "dropped", !isKept(cache, side, from(1, "GET /a?id=1")), test.dropped)
				}
			})
		}
	}
}

func TestAWriteDropsOnlyItsUsersCopies(t *testing.T) {
	for _, name := range []string{"User", "Cookie"} {
		user := func(r *http.Request) string { return strings.TrimPrefix(r.Header.Get(name), "theme=dark; sid=") }
		as := func(who, line string) *http.Request {
			if name == "Cookie" {
				who = "theme=dark; sid=" + who
			}
			return Request(line, name, who)
		}
		for _, keyed := range []bool{true, false} {
			bubble(t, fmt.Sprint(name, keyed), func(t *testing.T, l *degrade.Ladder, o *origin) {
				cache, write := l.PerUser(user), http.Handler(OK)
				if keyed {
					write = l.PerUser(user).Handler(OK)
				}
				for _, who := range []string{"alice-1234", "bobby-1234"} {
					fetch(cache, "handler", o, as(who, "GET /cart?fields=all"))
				}
				Serve(l.Handler(write), as("alice-1234", "POST /cart"))
				Equal(t, "Alice's", isKept(cache, "handler", as("alice-1234", "GET /cart?fields=all")), false)
				Equal(t, "Bob's", isKept(cache, "handler", as("bobby-1234", "GET /cart?fields=all")), true)
			})
		}
	}
}

func TestLargePopularPagesOutlastOneOffs(t *testing.T) {
	bubble(t, "", func(t *testing.T, l *degrade.Ladder, _ *origin) {
		cache, page := l.Shared(), sized(100<<10)
		for i := range 600 {
			Serve(cache.Handler(page), Request(fmt.Sprint("GET /popular/", i%200)))
		}
		for i := range 1000 {
			Serve(cache.Handler(page), Request(fmt.Sprint("GET /once/", i)))
		}
		Equal(t, "a lone client fills the cache", l.Stats().Bytes > 47<<20, true)
		for i := range 200 {
			Equal(t, "kept", isKept(cache, "handler", Request(fmt.Sprint("GET /popular/", i))), true)
		}
	})
}

func TestAGreedyClientEvictsOnlyItsOwn(t *testing.T) {
	for _, mode := range []string{"handler", "transport", "users behind a proxy"} {
		for _, size := range []int{100, 500 << 10} {
			t.Run(fmt.Sprint(mode, " ", size), func(t *testing.T) {
				l := Must(degrade.New(degrade.Config{MaxBytes: 4 << 20}))
				cache, side := l.Shared(), mode
				ask := func(client int, page any) *http.Request { return from(client, fmt.Sprint("GET /", client, "/", page)) }
				if mode == "users behind a proxy" {
					cache, side = l.PerUser(keyfunc.Header("User")), "handler"
					ask = func(client int, page any) *http.Request {
						return Request(fmt.Sprint("GET /", page), "User", fmt.Sprint(client))
					}
				}
				small, large := sized(10<<10), sized(size)
				for client := 1; client <= 100; client++ {
					for i := range 3 * (1 + 3000/size) {
						fetch(cache, side, large, ask(0, fmt.Sprint(client, "-", i/3)))
					}
					fetch(cache, side, small, ask(client, "page"))
				}
				for client := 1; client <= 100; client++ {
					Equal(t, "kept", isKept(cache, side, ask(client, "page")), true)
				}
			})
		}
	}
}

// stalled is a client that takes one write and then no more.
type stalled struct {
	*httptest.ResponseRecorder
	until <-chan struct{}
}

func (w stalled) Write(p []byte) (int, error) {
	if w.Body.Len() > 0 {
		<-w.until
	}
	return w.ResponseRecorder.Write(p[:1])
}

func TestSlowReadersKeepNobodyElseFromTheCache(t *testing.T) {
	bubble(t, "", func(t *testing.T, l *degrade.Ladder, _ *origin) {
		Equal(t, "error", l.SetLevel(t.Context(), degrade.LevelStale), nil)
		cache, half := l.Shared(), make([]byte, 512<<10)
		h := cache.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write(half)
			_, _ = w.Write(half)
		}))
		for i := range 100 {
			go h.ServeHTTP(stalled{httptest.NewRecorder(), t.Context().Done()}, from(0, fmt.Sprint("GET /", i)))
			synctest.Wait()
		}
		began := time.Now()
		Serve(h, from(1, "GET /0"))
		Equal(t, "waited briefly", time.Since(began) < time.Second, true)
		Equal(t, "kept", isKept(cache, "handler", from(1, "GET /0")), true)
	})
}

func TestWhoCanRaiseTheLevel(t *testing.T) {
	for name, test := range map[string]struct {
		others              int
		floodBad, othersBad bool
		want                degrade.Level
	}{
		"one among many":          {100, true, false, degrade.LevelNormal},
		"a lone client":           {0, true, false, degrade.LevelStale},
		"everyone":                {100, true, true, degrade.LevelStale},
		"all but a healthy flood": {20, false, true, degrade.LevelStale},
	} {
		for _, signal := range []degrade.Signal{degrade.ErrorRate(0.2, 0), degrade.Latency(0.8, 100*time.Millisecond, 0)} {
			t.Run(name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					l := Must(degrade.New(degrade.Config{Signals: []degrade.Signal{signal}}))
					h := map[bool]http.Handler{false: l.Handler(OK), true: l.Handler(&origin{status: 500, takes: 200 * time.Millisecond})}
					for range 12 {
						for i := range test.others {
							go Serve(h[test.othersBad], from(i+1, "GET /"))
						}
						for range 200 {
							go Serve(h[test.floodBad], from(0, "GET /"))
						}
						time.Sleep(time.Second)
					}
					Equal(t, "level", l.Level(), test.want)
				})
			})
		}
	}
}

func TestRefusalsAreNoSample(t *testing.T) {
	for _, signal := range []degrade.Signal{degrade.ErrorRate(0.5, 0), degrade.Latency(0.5, 100*time.Millisecond, 0)} {
		synctest.Test(t, func(t *testing.T) {
			l := Must(degrade.New(degrade.Config{Signals: []degrade.Signal{signal}}))
			limiter := Must(ratelimit.New(ratelimit.Config{Rules: []ratelimit.Rule{
				{Name: "ip", Key: keyfunc.Peer(), Limit: ratelimit.Limit{Count: 2, Per: time.Second}},
			}}))
			traffic(scupper.Chain(l.Handler, limiter.Handler)(&origin{status: 500, takes: 200 * time.Millisecond}), 20*time.Millisecond, 15*time.Second)
			Equal(t, "level", l.Level(), degrade.LevelStale)
		})
	}
}
