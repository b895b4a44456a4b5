package stack_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/degrade"
	"github.com/scupper-go/scupper/internal/redistest"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/metrics"
	"github.com/scupper-go/scupper/shed"
	"github.com/scupper-go/scupper/stack"
	"github.com/scupper-go/scupper/stack/policy"
	"github.com/scupper-go/scupper/store"
	"github.com/scupper-go/scupper/store/redisstore"
)

func parsed(text string) *policy.Policy { return Must(policy.Parse("test.yaml", []byte(text))) }

// app is a guarded service. Its routes under /my/ need the header X-Who, which holds a user and a plan.
type app struct {
	*stack.Stack
	t       *testing.T
	handler http.Handler
	log     Log
	events  Events
	serve   http.HandlerFunc // answers every route, unless nil
}

func newApp(t *testing.T, text string, config stack.Config) *app {
	a := &app{t: t}
	if text != "" {
		config.Policy = parsed(text)
	}
	config.Logger = slog.New(slog.NewTextHandler(&a.log, nil))
	config.Options.Observer = &a.events
	a.Stack = Must(stack.New(config))
	t.Cleanup(func() { _ = a.Close() })
	answer := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if a.serve != nil {
			a.serve(w, r)
		}
	})
	named := a.User(func(r *http.Request) (string, string) {
		user, plan, _ := strings.Cut(r.Header.Get("X-Who"), " ")
		return user, plan
	})
	mux := http.NewServeMux()
	for _, pattern := range []string{"GET /a", "/b", "GET /items/{id}", "POST /login", "GET /healthz"} {
		mux.Handle(pattern, answer)
	}
	mux.Handle("GET /my/a", requireWho(named(answer)))
	mux.Handle("GET /my/b", requireWho(named(named(answer))))
	mux.Handle("GET /my/unnamed", requireWho(answer))
	a.handler = Must(a.Wrap(mux))
	return a
}

func requireWho(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Who") == "" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (a *app) send(line string, headers ...string) *httptest.ResponseRecorder {
	return Serve(a.handler, Request(line, headers...))
}

// answers sends a request once for each status in want.
func (a *app) answers(want, line string, headers ...string) {
	a.t.Helper()
	got := strings.Fields(want)
	for i := range got {
		got[i] = strconv.Itoa(a.send(line, headers...).Code)
	}
	Equal(a.t, fmt.Sprint(line, headers), strings.Join(got, " "), want)
}

func (a *app) set(text string) {
	a.t.Helper()
	Equal(a.t, "error", a.SetPolicy(parsed(text)), nil)
}

func (a *app) state() string { return Serve(a.Console(), Request("GET /state")).Body.String() }

func anyone(*http.Request) (string, bool) { return "operator", true }

func TestZeroConfigShedsDrainsAndLogs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newApp(t, "", stack.Config{})
		a.answers("200", "GET /a")
		a.answers("404", "GET /admin/state")
		Equal(t, "admitted by the shedder", a.Guards().Shedder.Stats().Admitted, 2)
		Equal(t, "on the console", strings.Contains(a.state(), `"name":"shed"`), true)
		Equal(t, "error", a.Guards().Drainer.Shutdown(t.Context()), nil)
		a.answers("503 503 503", "GET /a")
		a.answers("200", "GET /healthz")
		Equal(t, "refusals logged", strings.Count(a.log.String(), "scupper: refused"), 1)
	})
}

func TestBadConfigIsNamed(t *testing.T) {
	for field, config := range map[string]stack.Config{
		"Config.Name is required": {Store: Must(store.NewMemory(store.MemoryConfig{}))},
		"Config.Name:":            {Name: "a:b"},
		"Config.PolicyFile":       {PolicyFile: "a", Policy: new(policy.Policy)},
		"absent.yaml":             {PolicyFile: "absent.yaml"},
		"Config.DrainDelay":       {DrainDelay: -1},
		"Config.MaxAuto":          {Signals: []degrade.Signal{degrade.ErrorRate(0.1, 0)}},
		"Policy.Concurrency":      {Policy: &policy.Policy{Concurrency: -7}},
	} {
		_, err := stack.New(config)
		ErrorNames(t, err, field)
	}
}

func TestWrapChecksThePolicyAgainstTheProgram(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("GET /search", OK)
	for _, c := range []struct {
		text, want string
		handler    http.Handler
	}{
		{"routes:\n  GET /serch: {timeout: 1s}", "test.yaml:2", mux},
		{"routes:\n  GET /serch: {timeout: 1s}", `"GET /search"`, mux},
		{"routes: {GET /search: {timeout: 1s}}", "Config.Route", OK},
		{"user_limit: 1/s", "Stack.User", mux},
		{"plans: {pro: {priority: high}}", "Stack.User", mux},
		{"routes: {GET /search: {stale: user}}", "Stack.User", mux},
	} {
		guards := Must(stack.New(stack.Config{Policy: parsed(c.text)}))
		_, err := guards.Wrap(c.handler)
		ErrorNames(t, err, c.want)
		Equal(t, "error", guards.Close(), nil)
	}
}

func TestAStackGuardsOneHandler(t *testing.T) {
	a := newApp(t, "", stack.Config{})
	Equal(t, "its own result", Must(a.Wrap(a.handler)), a.handler)
	_, err := a.Wrap(OK)
	ErrorNames(t, err, "another handler")
}

func TestLimitsByRouteAndMethod(t *testing.T) {
	a := newApp(t, `{clients: direct, limit: 2/h, routes: {"GET /items/{x}": {limit: 1/h}, /b: {limit: 1/h}, PUT /b: {limit: 3/h}, POST /b: {limit: off}}}`, stack.Config{})
	a.answers("200 429", "GET /items/1")
	a.answers("200 429", "GET /b")
	a.answers("200 200 200 429", "PUT /b")
	a.answers("200 200 200 200", "POST /b")
	a.answers("200", "GET /a")
	a.answers("404 429", "GET /nowhere")
	a.answers("200 200 200", "GET /healthz")
}

func TestTimeoutPriorityAndShadow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newApp(t, "{clients: direct, limit: 1/h, timeout: 1s, concurrency: 1, routes: {/b: {shadow: true, priority: critical}}}", stack.Config{})
		a.serve = func(w http.ResponseWriter, r *http.Request) {
			select {
			case <-r.Context().Done():
			case <-time.After(2 * time.Second):
				fmt.Fprint(w, scupper.PriorityFrom(r.Context()))
			}
		}
		a.answers("504 429", "GET /a")
		Parallel(2, func(int) { Equal(t, "in shadow", a.send("GET /b").Body.String(), "critical") })
		Equal(t, "reported by the limit and the cap", len(a.events.Of(scupper.EventShadowRefused)), 2)
	})
}

func TestAStreamHasNoTimeoutOrPlaceAndEndsAtDrain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newApp(t, "{timeout: 1s, routes: {GET /a: {stream: true}}}", stack.Config{})
		var cause error
		a.serve = func(_ http.ResponseWriter, r *http.Request) {
			<-r.Context().Done()
			cause = context.Cause(r.Context())
		}
		go a.send("GET /a")
		time.Sleep(time.Minute)
		Equal(t, "places held", a.Guards().Shedder.Stats().InFlight, 0)
		Equal(t, "error", a.Guards().Drainer.Shutdown(t.Context()), nil)
		Equal(t, "ended by the drain", errors.Is(cause, shed.ErrDraining), true)
	})
}

func TestUsersHaveTheirPlansLimitAndRank(t *testing.T) {
	const text = "{user_limit: 1/h, plans: {Pro: {limit: %s, priority: high}}, routes: {GET /my/b: {user_limit: 2/h}}}"
	a := newApp(t, fmt.Sprintf(text, "3/h"), stack.Config{})
	a.serve = func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, scupper.PriorityFrom(r.Context())) }
	a.answers("200 429", "GET /my/a", "X-Who", "ann")
	a.answers("200 429", "GET /my/a", "X-Who", "bob unknown")
	a.answers("200 200 429", "GET /my/b", "X-Who", "ann")
	Equal(t, "rank", a.send("GET /my/a", "X-Who", "cy PRO").Body.String(), "high")
	a.answers("200 200 429", "GET /my/a", "X-Who", "cy pro")
	a.set(fmt.Sprintf(text, "3/24h"))
	a.answers("429", "GET /my/a", "X-Who", "cy pro")
}

func TestStaleCopiesReachOnlyThoseWhoWereLetIn(t *testing.T) {
	for _, kind := range []string{"shared", "user"} {
		a := newApp(t, "stale: "+kind, stack.Config{})
		a.serve = func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "page of ", r.Header.Get("X-Who")) }
		a.answers("200", "GET /a", "User-Agent", "test", "X-Forwarded-For", "192.0.2.7")
		a.answers("200", "GET /my/a", "X-Who", "ann")
		a.answers("200", "GET /my/unnamed", "X-Who", "ann")
		a.serve = func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) }
		for _, level := range []degrade.Level{degrade.LevelNormal, degrade.LevelStale} {
			Equal(t, "error", a.Guards().Ladder.SetLevel(t.Context(), level), nil)
			Equal(t, "the open page is kept", a.send("GET /a").Code == 200, kind == "shared")
			Equal(t, "the user's own", a.send("GET /my/a", "X-Who", "ann").Body.String(), "page of ann")
			a.answers("500", "GET /my/a", "X-Who", "bob")
			a.answers("401", "GET /my/a")
			a.answers("401", "GET /my/unnamed")
		}
	}
}

func TestLoginIsGuardedAndOpenWhileReadOnly(t *testing.T) {
	a := newApp(t, "{clients: direct, login: {route: POST /login, account: email, failures: [401], per_account: 2/h}}", stack.Config{Authorize: anyone})
	a.serve = func(w http.ResponseWriter, r *http.Request) {
		if body := Must(io.ReadAll(r.Body)); !strings.Contains(string(body), "right") {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}
	try := func(from, password string) int {
		r := httptest.NewRequest(http.MethodPost, "/login", strings.NewReader(`{"email":"ann","password":"`+password+`"}`))
		r.RemoteAddr = from + ":1"
		return Serve(a.handler, r).Code
	}
	Equal(t, "the switch", Serve(a.Console(), Request("POST /level?value=read-only")).Code, 200)
	a.answers("503", "POST /b")
	Equal(t, "the owner", try("192.0.2.1", "right"), 200)
	for _, want := range []int{401, 401, 429} {
		Equal(t, "a guess", try("192.0.2.2", "wrong"), want)
	}
	Equal(t, "the owner, afterwards", try("192.0.2.1", "right"), 200)
}

func TestRouteAndKeyAreWorkedOutOnce(t *testing.T) {
	var routes, keys atomic.Int32
	mux := http.NewServeMux()
	find := keyfunc.Route(mux)
	guards := Must(stack.New(stack.Config{
		Metrics: Must(metrics.New(prometheus.NewRegistry(), metrics.Config{})),
		Route:   func(r *http.Request) string { routes.Add(1); return find(r) },
		Policy: parsed(`{clients: direct, limit: 99/s, user_limit: 99/s, timeout: 9s, login: {route: POST /a, account: a, failures: [401]},
			routes: {/a: {limit: 98/s, user_limit: 98/s, timeout: 8s, priority: high, concurrency: 9, stale: shared}, /b: {stream: true}}}`),
	}))
	defer guards.Close()
	named := guards.User(func(*http.Request) (string, string) { return "ann", "" })
	for _, path := range []string{"/a", "/b", "/c", "/healthz"} {
		mux.Handle(path, named(OK))
	}
	handler := Must(guards.Wrap(mux))
	guards.BeforeEachKey(func() { keys.Add(1) })
	for _, line := range []string{"GET /a", "POST /a", "GET /b", "GET /c", "GET /healthz"} {
		routes.Store(0)
		keys.Store(0)
		Equal(t, line, Serve(handler, Request(line)).Code, 200)
		Equal(t, line+": calls for the route", routes.Load(), 1)
		Equal(t, line+": calls for the key", keys.Load() == 1, line != "GET /healthz")
	}
}

func TestReplicasShareLimitsThroughAStore(t *testing.T) {
	redis := redistest.Start(t)
	replica := func(name string) *app {
		shared := Must(redisstore.New(redis.Client(), redisstore.Config{}))
		t.Cleanup(func() { _ = shared.Close() })
		return newApp(t, "{clients: direct, limit: 1/h}", stack.Config{Name: name, Store: shared})
	}
	replica("shop").answers("200", "GET /a")
	replica("shop").answers("429", "GET /a")
	replica("blog").answers("200", "GET /a")
}

func TestAnyRouteCanNameARuleAndABulkhead(t *testing.T) {
	long := "/" + strings.Repeat("x", 80)
	mux, text := http.NewServeMux(), "clients: direct\nroutes:\n"
	paths := []string{long + "1", long + "2", "/a=b", "/a:b", "/café"}
	for _, path := range paths {
		mux.Handle(path, OK)
		text += fmt.Sprintf("  %q: {limit: 1/h, concurrency: 1}\n", path)
	}
	guards := Must(stack.New(stack.Config{Policy: parsed(text), Logger: slog.New(slog.DiscardHandler)}))
	defer guards.Close()
	handler := Must(guards.Wrap(mux))
	Equal(t, "bulkheads", len(guards.Guards().Bulkheads), len(paths))
	for _, path := range paths {
		Equal(t, path, Serve(handler, Request("GET "+path)).Code, 200)
		Equal(t, path+" again", Serve(handler, Request("GET "+path)).Code, 429)
	}
}

func TestALoginPageThatAnswersAWrongPasswordWith200(t *testing.T) {
	a := newApp(t, "{clients: direct, login: {route: /b, account: email, failures: 200, successes: 302, per_account: 2/h, per_address: 3/h}}", stack.Config{})
	a.serve = func(w http.ResponseWriter, r *http.Request) {
		if status := map[string]int{"right": 302, "forgotten": 303}[r.FormValue("password")]; status != 0 {
			w.WriteHeader(status)
		}
	}
	try := func(method, from, password string) int {
		r := httptest.NewRequest(method, "/b?email=ann&password="+password, nil)
		r.RemoteAddr = from + ":1"
		return Serve(a.handler, r).Code
	}
	a.answers("200 200 200 200 200", "GET /b?next=/a")
	Equal(t, "the owner", try("POST", "192.0.2.8", "right"), 302)
	Equal(t, "no proof of a login", try("POST", "192.0.2.3", "forgotten"), 303)
	Equal(t, "a guess", try("POST", "192.0.2.2", "wrong"), 200)
	Equal(t, "a guess by GET", try("GET", "192.0.2.2", "wrong"), 200)
	Equal(t, "a third guess", try("POST", "192.0.2.3", "wrong"), 429)
	Equal(t, "the owner, afterwards", try("POST", "192.0.2.8", "right"), 302)

	_, err := policy.Parse("test.yaml", []byte("clients: direct\nlogin: {route: /b, account: a, failures: 302, successes: 302}"))
	ErrorNames(t, err, "test.yaml:2: login.successes")
}

func TestSharedCopiesAndCredentials(t *testing.T) {
	a := newApp(t, "stale: shared", stack.Config{})
	a.serve = func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/b" {
			w.Header().Set("Cache-Control", "public, max-age=60")
		}
	}
	certified := Request("GET /items/1")
	certified.TLS = &tls.ConnectionState{PeerCertificates: []*x509.Certificate{{}}}
	Serve(a.handler, certified)
	kept := map[string]string{"/b": "200", "/a?q=key&page=2": "200", "/a?keyword=x&author=y": "200", "/a?token=1": "403", "/a?x=1&api_key=1": "403", "/a?X-Amz-Signature=1": "403", "/a?sig=1": "403"}
	for path := range kept {
		a.answers("200", "GET "+path)
	}
	a.serve = func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }
	Equal(t, "error", a.Guards().Ladder.SetLevel(t.Context(), degrade.LevelStale), nil)
	for path, want := range kept {
		a.answers(want, "GET "+path)
	}
	a.answers("200", "GET /b", "Cookie", "_ga=1")
	certified.TLS = new(tls.ConnectionState)
	Equal(t, "without the certificate", Serve(a.handler, certified).Code, 403)
}

func TestALimitOnAProbesOwnRouteApplies(t *testing.T) {
	a := newApp(t, "{clients: direct, limit: 1/h, routes: {GET /healthz: {priority: critical}}}", stack.Config{})
	a.answers("200 200", "GET /healthz")
	a.set("{clients: direct, routes: {GET /healthz: {limit: 1/h}}}")
	a.answers("200 429", "GET /healthz")
}
