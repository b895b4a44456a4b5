package degrade_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/breaker"
	"github.com/scupper-go/scupper/degrade"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/shed"
)

// origin answers "v1", "v2" and so on, with the status and headers that it is given.
type origin struct {
	status int
	header []string
	takes  time.Duration
	calls  atomic.Int64
}

func (o *origin) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	body := "v" + strconv.FormatInt(o.calls.Add(1), 10)
	time.Sleep(o.takes)
	for i := 0; i < len(o.header); i += 2 {
		w.Header()[o.header[i]] = append(w.Header()[o.header[i]], o.header[i+1])
	}
	if o.status != 0 {
		body += " failed"
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		w.Header().Set("Retry-After", "9")
		w.WriteHeader(o.status)
	}
	_, _ = io.WriteString(w, body)
}

var public = []string{"Cache-Control", "Public, max-age=60"}

func bubble(t *testing.T, name string, test func(t *testing.T, l *degrade.Ladder, o *origin)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(t, Must(degrade.New(degrade.Config{})), new(origin)) })
	})
}

func gets(t *testing.T, h http.Handler, want, line string, headers ...string) {
	t.Helper()
	Equal(t, line, Serve(h, Request(line, headers...)).Body.String(), want)
}

func TestStaleOnError(t *testing.T) {
	bubble(t, "", func(t *testing.T, l *degrade.Ladder, o *origin) {
		inner, outside := l.Handler(l.Shared().Handler(o)), 0
		h := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			outside++
			w.Header().Set("X-Outer", strconv.Itoa(outside))
			w.Header().Set("Link", strconv.Itoa(outside))
			inner.ServeHTTP(w, r)
		})
		o.header = []string{"Etag", "a", "Link", "next", "Ratelimit", "x", "Connection", "x-hop", "X-Hop", "1"}
		gets(t, h, "v1", "GET /")
		gets(t, h, "v2", "GET /")
		time.Sleep(90 * time.Second)
		o.header, o.status = []string{"X-Error", "1"}, 502
		w := Serve(h, Request("GET /"))
		Equal(t, "response", fmt.Sprint(w.Code, " ", w.Body, " ", w.Header()),
			`200 v2 map[Age:[90] Cache-Status:["degrade"; fwd=stale; fwd-status=502] Content-Length:[2] Etag:[a] Link:[3 next] X-Outer:[3]]`)
		Equal(t, "HEAD", Serve(h, Request("HEAD /")).Code, 200)
		gets(t, h, "v5 failed", "POST /")
		for _, o.status = range []int{429, 501, 400} {
			Equal(t, "status", Serve(h, Request("GET /")).Code, o.status)
		}
		o.status = 503
		gets(t, h, "v2", "GET /")
		time.Sleep(time.Hour)
		Equal(t, "status past the greatest age", Serve(h, Request("GET /")).Code, 503)
		Equal(t, "stale responses", l.Stats().Stale, 3)
	})
}

func TestWhatIsKept(t *testing.T) {
	const byDefault, shared, perUser = 1, 2, 4
	for name, test := range map[string]struct {
		request, response []string
		keptBy            int
	}{
		"plain":               {nil, nil, shared | perUser},
		"public":              {nil, public, byDefault | shared | perUser},
		"quoted public":       {nil, []string{"Cache-Control", `x="a, public, b"`}, shared | perUser},
		"authorised":          {[]string{"Authorization", "x"}, nil, perUser},
		"API key":             {[]string{"X-API-Key", "x"}, nil, perUser},
		"authorised, public":  {[]string{"Authorization", "x"}, public, byDefault | shared | perUser},
		"cookie, public":      {[]string{"Cookie", "a=b"}, public, perUser},
		"request no-store":    {[]string{"Cache-Control", "No-Store"}, public, 0},
		"sets a cookie":       {nil, append([]string{"set-cookie", "a=b"}, public...), 0},
		"private":             {nil, append([]string{"Cache-Control", `PRIVATE="x"`}, public...), 0},
		"private, lower case": {nil, []string{"cache-control", "private"}, 0},
		"no-store":            {nil, []string{"Cache-Control", "public,no-store"}, 0},
		"must-revalidate":     {nil, []string{"Cache-Control", "public, must-revalidate"}, 0},
		"s-maxage":            {nil, []string{"Cache-Control", "public, s-maxage=1"}, 0},
		"stale-if-error over": {nil, []string{"Cache-Control", "public, max-age=2, stale-if-error=2"}, 0},
		"old already":         {nil, append([]string{"Age", "3600"}, public...), 0},
		"Vary *":              {nil, append([]string{"Vary", "Accept, *"}, public...), 0},
		"cut short":           {nil, append([]string{"Content-Length", "3"}, public...), 0},
	} {
		for _, mode := range []int{byDefault, shared, perUser} {
			for _, side := range []string{"handler", "transport"} {
				bubble(t, fmt.Sprint(name, " ", mode, " ", side), func(t *testing.T, l *degrade.Ladder, o *origin) {
					cache := map[int]guard{byDefault: l, shared: l.Shared(), perUser: l.PerUser(keyfunc.Peer())}[mode]
					o.header = test.response
					fetch(cache, side, o, Request("GET http://a.test/", test.request...))
					time.Sleep(5 * time.Second)
					o.status = 500
					Equal(t, "kept", fetch(cache, side, o, Request("GET http://a.test/", test.request...)) == "v1", test.keptBy&mode != 0)
				})
			}
		}
	}
}

type guard interface {
	Handler(http.Handler) http.Handler
	Transport(http.RoundTripper) http.RoundTripper
}

func fetch(g guard, side string, h http.Handler, r *http.Request) string {
	if side == "handler" {
		return Serve(g.Handler(h), r).Body.String()
	}
	response := Must(g.Transport(Direct(h)).RoundTrip(r))
	defer response.Body.Close()
	return string(Must(io.ReadAll(response.Body)))
}

func TestEverythingThatSelectsAResponseIsInItsKey(t *testing.T) {
	bubble(t, "", func(t *testing.T, l *degrade.Ladder, o *origin) {
		o.header = append([]string{"Vary", "accept-encoding"}, public...)
		h := l.Handler(o)
		requests := []*http.Request{
			Request("GET /?id=1"), Request("GET /?id=2"), Request("GET /a/b"), Request("GET /a%2Fb"), Request("GET /"), Request("GET /"),
			Request("GET /", "Accept-Encoding", "gzip"), Request("GET /", "Accept-Encoding", ""),
		}
		requests[4].Host = "other.test"
		Equal(t, "error", l.SetLevel(t.Context(), degrade.LevelStale), nil)
		for range 2 {
			for i, r := range requests {
				Equal(t, r.RequestURI, Serve(h, r).Body.String(), "v"+strconv.Itoa(i+1))
			}
		}
		gets(t, h, "v9", "HEAD /new")
		gets(t, h, "v10", "GET /new")
		Equal(t, "an outgoing call", fetch(l, "transport", o, Request("GET http://example.com/new")), "v11")
	})
}

func TestWithdrawnPagesDoNotComeBack(t *testing.T) {
	for name, withdraw := range map[string]func(http.Handler, *origin){
		"404": func(h http.Handler, o *origin) { o.status = 404; Serve(h, Request("GET /a")) },
		"403": func(h http.Handler, o *origin) { o.status = 403; Serve(h, Request("GET /a")) },
		"now private": func(h http.Handler, o *origin) {
			o.header = []string{"Cache-Control", "private"}
			Serve(h, Request("GET /a"))
		},
		"a write": func(h http.Handler, _ *origin) { Serve(h, Request("DELETE /a", "Authorization", "someone else")) },
	} {
		bubble(t, name, func(t *testing.T, l *degrade.Ladder, o *origin) {
			h := l.Handler(l.PerUser(keyfunc.Peer()).Handler(o))
			gets(t, h, "v1", "GET /a")
			gets(t, h, "v2", "GET /b")
			withdraw(h, o)
			o.status = 503
			gets(t, h, "v4 failed", "GET /a")
			gets(t, h, "v2", "GET /b")
		})
	}
}

func TestOnlyWholeResponsesAreKeptAndNothingIsAddedToOne(t *testing.T) {
	bubble(t, "", func(t *testing.T, l *degrade.Ladder, o *origin) {
		cache := l.Shared()
		gets(t, cache.Handler(o), "v1", "GET /")
		w := httptest.NewRecorder()
		Panics(func() {
			cache.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				_, _ = io.WriteString(w, "part")
				w.(http.Flusher).Flush()
				w.WriteHeader(http.StatusInternalServerError)
				panic(http.ErrAbortHandler)
			})).ServeHTTP(w, Request("GET /"))
		})
		Equal(t, "body", w.Body.String(), "part")
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		Serve(cache.Handler(o), Request("GET /").WithContext(ctx))
		o.status = 500
		gets(t, cache.Handler(o), "v1", "GET /")
	})
}

func TestStaleLevelRefreshesAndSharesCalls(t *testing.T) {
	for _, side := range []string{"handler", "transport"} {
		bubble(t, side, func(t *testing.T, l *degrade.Ladder, o *origin) {
			o.takes = time.Second
			cache := l.Shared()
			Equal(t, "error", l.SetLevel(t.Context(), degrade.LevelStale), nil)
			crowd := func(calls int64) {
				t.Helper()
				Parallel(50, func(int) {
					Equal(t, "body", fetch(cache, side, o, Request("GET http://a.test/", "Cache-Control", "no-cache"))[0], 'v')
				})
				Equal(t, "calls", o.calls.Load(), calls)
			}
			crowd(1)
			crowd(1)
			time.Sleep(10 * time.Second)
			crowd(2)
			time.Sleep(6 * time.Minute)
			o.header = []string{"Set-Cookie", "session=1"}
			crowd(52)
		})
	}
}

func TestRefusalsInsideAndOutside(t *testing.T) {
	bubble(t, "", func(t *testing.T, l *degrade.Ladder, o *origin) {
		circuit := Must(breaker.New(breaker.Config{}))
		shedder := Must(shed.New(shed.Config{MaxConcurrent: 1, Options: scupper.Options{Reject: l.Reject}}))
		deadlines := Must(shed.NewDeadlines(shed.DeadlinesConfig{Default: time.Minute}))
		cache := l.Shared()
		h := scupper.Chain(deadlines.Handler, shedder.Handler, l.Handler, cache.Handler, circuit.Handler)(o)
		gets(t, h, "v1", "GET /members")
		o.header = public
		gets(t, h, "v2", "GET /everyone")

		gets(t, deadlines.Handler(cache.Handler(Sleeping(2*time.Minute))), "v1", "GET /members")
		circuit.ForceOpen("")
		gets(t, h, "v1", "GET /members")
		defer Must(shedder.Acquire(t.Context(), shed.Work{})).Release()
		gets(t, h, "v2", "GET /everyone")
		Equal(t, "status of a page that is not public", Serve(h, Request("GET /members")).Code, 503)

		Equal(t, "error", l.SetLevel(t.Context(), degrade.LevelStale), nil)
		gets(t, l.Handler(http.NotFoundHandler()), "404 page not found\n", "GET /members")
	})
}

func TestTransportOnARealServer(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "rates")
		w.(http.Flusher).Flush()
	}))
	client := &http.Client{Transport: Must(degrade.New(degrade.Config{})).Shared().Transport(nil)}
	response := Must(client.Get(server.URL))
	Must(io.ReadAll(response.Body))
	_ = response.Body.Close()
	server.Close()

	response = Must(client.Get(server.URL))
	defer response.Body.Close()
	Equal(t, "body", string(Must(io.ReadAll(response.Body))), "rates")
	Equal(t, "Cache-Status", response.Header.Get("Cache-Status"), `"degrade"; fwd=stale`)
}

func TestBodyReadUpToButNotPastItsEndIsKept(t *testing.T) {
	bubble(t, "", func(t *testing.T, l *degrade.Ladder, o *origin) {
		cache := l.Shared()
		response := Must(cache.Transport(Direct(o)).RoundTrip(Request("GET http://a.test/")))
		Must(io.ReadFull(response.Body, make([]byte, 2)))
		_ = response.Body.Close()
		o.status = 500
		Equal(t, "body", fetch(cache, "transport", o, Request("GET http://a.test/")), "v1")
	})
}

func TestStreamsAndUpgradesPassAtOnce(t *testing.T) {
	l := Must(degrade.New(degrade.Config{MaxEntryBytes: 1000}))
	server := httptest.NewServer(l.Handler(l.Shared().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/large":
			_, _ = io.Copy(w, io.LimitReader(strings.NewReader(strings.Repeat("x", 5000)), 5000))
		case "/upgrade":
			conn, _, _ := w.(http.Hijacker).Hijack()
			_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: x\r\n\r\nx")
			_ = conn.Close()
		default:
			w.WriteHeader(http.StatusEarlyHints)
			_, _ = io.WriteString(w, "x")
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}
	}))))
	for path, size := range map[string]int{"/large": 5000, "/upgrade": 1, "/stream": 1} {
		response := Must(server.Client().Get(server.URL + path))
		Must(io.ReadFull(response.Body, make([]byte, size)))
		_ = response.Body.Close()
	}
	server.Close()
	Equal(t, "entries", l.Stats().Entries, 0)
}

func TestOneOffURLsDoNotEvictPopularPages(t *testing.T) {
	const maxBytes = 1 << 20
	l, o := Must(degrade.New(degrade.Config{MaxBytes: maxBytes})), new(origin)
	h := l.Shared().Handler(o)
	for i := range 20_000 {
		Serve(h, Request("GET /once/"+strconv.Itoa(i)))
		if i%4 == 0 && i < 15_000 { // the flood outlasts them by five times the cache
			Serve(h, Request("GET /popular/"+strconv.Itoa(i/4%50)))
		}
	}
	Equal(t, "within the cap", l.Stats().Bytes <= maxBytes, true)
	o.status = 500
	for i := range 50 {
		Equal(t, "status", Serve(h, Request("GET /popular/"+strconv.Itoa(i))).Code, 200)
	}
}

// Users present themselves in every way, known to us or not, and responses carry
// random directives. The origin says whom each response is for, and never calls a
// personal one public without a Vary.
func TestNoResponseGoesToTheWrongUser(t *testing.T) {
	credentials := []string{"Authorization", "Cookie", "X-Api-Key", "X-Forwarded-User"}
	directives := []string{"", "", "max-age=60", "private", "no-store", "no-cache", "must-revalidate", "s-maxage=5", "public"}
	user := func(r *http.Request) (name string) {
		for _, header := range credentials {
			name += r.Header.Get(header)
		}
		return name
	}
	for seed := range uint64(20) {
		bubble(t, "", func(t *testing.T, l *degrade.Ladder, _ *origin) {
			app := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				random := rand.New(rand.NewPCG(seed, Must(strconv.ParseUint(r.Header.Get("Dice"), 10, 64))))
				time.Sleep(time.Duration(random.IntN(50)) * time.Millisecond)
				directive, body := directives[random.IntN(len(directives))], "for "+user(r)
				w.Header().Set("Cache-Control", directive)
				switch {
				case random.IntN(3) == 0:
					w.WriteHeader(http.StatusServiceUnavailable)
				case random.IntN(8) == 0:
					w.Header().Set("Set-Cookie", body)
				case directive == "public" && random.IntN(2) == 0:
					w.Header().Set("Vary", strings.Join(credentials, ", "))
				case directive == "public":
					body = "for all"
				}
				_, _ = io.WriteString(w, body)
			})
			mux := http.NewServeMux()
			mux.Handle("/default/", app)
			mux.Handle("/mine/", l.PerUser(user).Handler(app))
			h := l.Handler(mux)
			Parallel(10, func(i int) {
				random := rand.New(rand.NewPCG(seed, uint64(i)))
				for range 100 {
					if random.IntN(50) == 0 {
						_ = l.SetLevel(t.Context(), degrade.Level(random.IntN(2)))
					}
					r := Request(fmt.Sprint("GET /", []string{"default", "mine"}[random.IntN(2)], "/", random.IntN(3)), "Dice", fmt.Sprint(random.Uint64()))
					if n := random.IntN(9); n > 0 {
						r.Header.Set(credentials[n%4], fmt.Sprint("user", n))
					}
					w := Serve(h, r)
					mine := "for " + user(r)
					if body, cookie := w.Body.String(), w.Header().Get("Set-Cookie"); body != mine && body != "for all" || cookie != "" && cookie != mine {
						t.Errorf("%s %s got %q with cookie %q", user(r), r.URL, body, cookie)
					}
					time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond)
				}
			})
			Equal(t, "stale responses were served", l.Stats().Stale > 30, true)
		})
	}
}

func TestAnswerToAClientThatLeftIsNotKept(t *testing.T) {
	bubble(t, "", func(t *testing.T, l *degrade.Ladder, o *origin) {
		cache := l.Shared()
		gets(t, cache.Handler(o), "v1", "GET /")
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		failing := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { scupper.WriteError(w, r, ctx.Err()) })
		Equal(t, "status", Serve(cache.Handler(failing), Request("GET /").WithContext(ctx)).Code, 499)
		o.status = 500
		gets(t, cache.Handler(o), "v1", "GET /")
	})
}

// sendfile is a ResponseWriter that counts the bytes given to ReadFrom.
type sendfile struct {
	*httptest.ResponseRecorder
	sent int64
}

func (w *sendfile) ReadFrom(src io.Reader) (n int64, err error) {
	w.sent, err = io.Copy(w.ResponseRecorder, src)
	return w.sent, err
}

func TestCopyWithNoStatusKeepsSendfile(t *testing.T) {
	l, file := Must(degrade.New(degrade.Config{})), strings.Repeat("x", 2000)
	download := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		Equal(t, "bytes copied", Must(io.Copy(w, struct{ io.Reader }{strings.NewReader(file)})), 2000)
	})
	w := &sendfile{ResponseRecorder: httptest.NewRecorder()}
	l.Handler(download).ServeHTTP(w, Request("GET /"))
	Equal(t, "bytes in all, and by ReadFrom", [2]int{w.Body.Len(), int(w.sent)}, [2]int{2000, 2000 - 512})

	cache := l.Shared()
	gets(t, cache.Handler(download), file, "GET /")
	gets(t, cache.Handler(&origin{status: 500}), file, "GET /")
}

func TestRejectTakesAZeroStatusFromTheReason(t *testing.T) {
	l := Must(degrade.New(degrade.Config{}))
	gets(t, l.Handler(&origin{header: public}), "v1", "GET /")
	for reason, want := range map[scupper.Reason]int{scupper.ReasonOverloaded: 200, scupper.ReasonRateLimited: 429} {
		w := httptest.NewRecorder()
		l.Reject(w, Request("GET /"), &scupper.Rejection{Reason: reason})
		Equal(t, reason.String(), w.Code, want)
	}
}

func TestStaleInPlaceOfAnErrorWithNoBody(t *testing.T) {
	cache := Must(degrade.New(degrade.Config{})).Shared()
	fetch(cache, "transport", new(origin), Request("GET http://a.test/"))
	failing := RoundTripper(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusBadGateway}, nil
	})
	Equal(t, "status", Must(cache.Transport(failing).RoundTrip(Request("GET http://a.test/"))).StatusCode, 200)
}
