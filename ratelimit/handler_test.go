package ratelimit_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/ratelimit"
)

var user = keyfunc.Header("User")

func TestRetryAfterIsTheTrueWait(t *testing.T) {
	for text, want := range map[string]int{"5/s": 1, "1/5400ms": 6, "1/3s": 3} {
		synctest.Test(t, func(t *testing.T) {
			h := limiter(ratelimit.Rule{Limit: limit(text + " burst 1")}).Handler(OK)
			expect(t, h, "200", "GET /")
			Equal(t, "Retry-After", Serve(h, Request("GET /")).Header().Get("Retry-After"), strconv.Itoa(want))
			time.Sleep(time.Duration(want-1) * time.Second)
			expect(t, h, "429", "GET /")
			time.Sleep(time.Second)
			expect(t, h, "200", "GET /")
		})
	}
}

func TestRulesAreChargedAllOrNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := limiter(ratelimit.Rule{Name: "second", Limit: limit("2/s")}, ratelimit.Rule{Name: "day", Limit: limit("4/day")}).Handler(OK)
		expect(t, h, "200 200 429 429 429", "GET /")
		time.Sleep(time.Second)
		expect(t, h, "200 200", "GET /")
		Equal(t, "the longer wait", Serve(h, Request("GET /")).Header().Get("Retry-After"), "21599")
	})
}

func TestRulesPerRoute(t *testing.T) {
	mux := http.NewServeMux()
	for _, pattern := range []string{"GET /items/{id}", "POST /checkout", "/login"} {
		mux.Handle(pattern, OK)
	}
	h := Must(ratelimit.New(ratelimit.Config{Route: keyfunc.Route(mux), Rules: []ratelimit.Rule{
		{Name: "items", Routes: []string{"any /items/:item", "GET /items/{other}"}, Limit: limit("2/h")},
		{Name: "checkout", Routes: []string{" post  /checkout"}, Limit: limit("1/h")},
		{Name: "login", Routes: []string{"POST /login"}, Limit: limit("1/h")},
		{Name: "probing", Routes: []string{keyfunc.Unmatched}, Limit: limit("1/h")},
	}})).Handler(mux)
	expect(t, h, "200", "GET /items/1")
	expect(t, h, "200 429", "HEAD /items/2")
	expect(t, h, "200 429", "POST /checkout")
	expect(t, h, "200 429", "POST /login")
	expect(t, h, "200 200", "GET /login")
	expect(t, h, "404", "GET /a")
	expect(t, h, "429", "GET /b")
}

func TestGlobalCeilingKeepsAReserve(t *testing.T) {
	h := Must(ratelimit.New(ratelimit.Config{
		Rules: []ratelimit.Rule{{Global: true, Limit: limit("4/h"), Reserve: 0.5}},
		Priority: func(r *http.Request) (p scupper.Priority) {
			_ = p.UnmarshalText([]byte(r.URL.Path[1:]))
			return p
		},
	})).Handler(OK)
	expect(t, h, "200 503", "GET /low")
	expect(t, h, "200 503", "GET /normal")
	expect(t, h, "200 200 503", "GET /high")
	header := Serve(h, Request("GET /critical")).Header()
	Equal(t, "has Retry-After", header.Get("Retry-After") != "", true)
	Equal(t, "RateLimit", header.Get("RateLimit"), "")
}

func TestPriorityComesFromTheContext(t *testing.T) {
	h := limiter(ratelimit.Rule{Global: true, Limit: limit("2/h"), Reserve: 0.5}).Handler(OK)
	expect(t, h, "200 503", "GET /", "Priority", "u=0", "X-Priority", "critical")
	w, record := scupper.Track(httptest.NewRecorder())
	critical := Request("GET /").WithContext(scupper.WithPriority(t.Context(), scupper.PriorityCritical))
	h.ServeHTTP(w, critical)
	Equal(t, "refusal", record.Rejection(), nil)
	h.ServeHTTP(w, critical)
	Equal(t, "reason on the record", record.Rejection().Reason, scupper.ReasonCeiling)
}

func TestKnownDeviceIsNotLockedOut(t *testing.T) {
	h := limiter(ratelimit.Rule{Key: user, Limit: limit("1/h"), When: func(r *http.Request) bool { return r.Header.Get("Device") == "" }}).Handler(OK)
	expect(t, h, "200 429", "GET /", "User", "ann")
	expect(t, h, "200", "GET /", "User", "ann", "Device", "known")
}

func TestMissingAndAmbiguousKeys(t *testing.T) {
	for missing, want := range map[ratelimit.Missing]string{
		ratelimit.MissingShare: "200 429", ratelimit.MissingSkip: "200 200", ratelimit.MissingRefuse: "429 429",
	} {
		h := limiter(ratelimit.Rule{Key: keyfunc.FormField("user"), Missing: missing, Limit: limit("1/h")}).Handler(OK)
		expect(t, h, want, "GET /")
		expect(t, h, "429", "GET /?user=ann&user=bo")
		expect(t, h, "200 429", "GET /?user=ann")
	}
}

func TestMadeUpTokensDoNotEscapeTheAddressLimit(t *testing.T) {
	h := limiter(ratelimit.Rule{Name: "ip", Limit: limit("2/h")}, ratelimit.Rule{Name: "token", Key: keyfunc.Bearer(), Limit: limit("1/h")}).Handler(OK)
	expect(t, h, "200", "GET /", "Authorization", "Bearer a")
	expect(t, h, "429", "GET /", "Authorization", "bearer a")
	expect(t, h, "200", "GET /", "Authorization", "Bearer b")
	expect(t, h, "429", "GET /", "Authorization", "Bearer c")
}

func TestCost(t *testing.T) {
	h := limiter(ratelimit.Rule{Limit: limit("5/h"), Cost: func(r *http.Request) int { return Must(strconv.Atoi(r.URL.Path[1:])) }}).Handler(OK)
	tooDear := Serve(h, Request("GET /2147483647"))
	Equal(t, "reason", strings.Contains(tooDear.Body.String(), "cost_too_high"), true)
	Equal(t, "Retry-After", tooDear.Header().Get("Retry-After"), "")
	expect(t, h, "200 429", "GET /3")
	expect(t, h, "200 200 429", "GET /-100")
	expect(t, h, "200 200", "GET /0")
}

func TestPlans(t *testing.T) {
	plans := map[string]ratelimit.Limit{"pro": limit("3/h"), "staff": ratelimit.Unlimited, "banned": ratelimit.DenyAll, "broken": {Count: -1}}
	h := limiter(ratelimit.Rule{Key: user, Limit: limit("1/h"), LimitFor: func(r *http.Request) ratelimit.Limit { return plans[user(r)] }}).Handler(OK)
	for name, want := range map[string]string{"pro": "200 200 200 429", "staff": "200 200 200 200", "banned": "429", "broken": "200 429", "unknown": "200 429"} {
		expect(t, h, want, "GET /", "User", name)
	}
}

func TestQuickPlanDoesNotDrainASlowOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		plans := map[string]ratelimit.Limit{"/write": limit("2/h"), "/upgraded": limit("20/h")}
		l := limiter(ratelimit.Rule{Limit: limit("100/s"), LimitFor: func(r *http.Request) ratelimit.Limit { return plans[r.URL.Path] }})
		h := l.Handler(OK)
		expect(t, h, "200 200 429", "GET /write")
		expect(t, h, "200", "GET /read")
		time.Sleep(time.Second)
		expect(t, h, "429", "GET /write")
		expect(t, h, "429", "GET /upgraded")
		Equal(t, "reset", l.Reset(t.Context(), ratelimit.Claim{Key: "192.0.2.1"}), nil)
		expect(t, h, "200 200 429", "GET /write")
	})
}

func TestSetLimitGivesNoFreshBurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := limiter(ratelimit.Rule{Limit: limit("2/s")})
		h := l.Handler(OK)
		expect(t, h, "200 200", "GET /")
		for _, text := range []string{"2/h", "1000/h", "2/s"} {
			Equal(t, "error", l.SetLimit("", limit(text)), nil)
			expect(t, h, "429", "GET /")
		}
		time.Sleep(time.Second)
		expect(t, h, "200 200 429", "GET /")
		ErrorNames(t, l.SetLimit("", ratelimit.Limit{}), "Limit.Count")
		ErrorNames(t, l.SetLimit("typo", limit("1/s")), "typo")
	})
}

func failed(status int) bool { return status >= 400 }

func TestOnlyFailedLoginsAreCharged(t *testing.T) {
	l := limiter(ratelimit.Rule{Name: "failures", Limit: limit("2/h"), ChargeIf: failed}, ratelimit.Rule{Name: "all", Limit: limit("9/h")})
	h := l.Handler(echoStatus)
	expect(t, h, "200 200 200", "POST /")
	expect(t, l.Handler(limiter(ratelimit.Rule{Limit: ratelimit.DenyAll}).Handler(OK)), "429 429 429", "POST /")
	expect(t, h, "401 401 429", "POST /", "X-Status", "401")
	Equal(t, "tokens of the rule that counts all", Must(l.Peek(t.Context(), ratelimit.Claim{Rule: "all", Key: "192.0.2.1"})).Remaining, 1)
}

func TestParallelLoginsCannotOutrunTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var guesses atomic.Int64
		h := limiter(ratelimit.Rule{Limit: limit("5/h"), ChargeIf: failed}).Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			guesses.Add(1)
			time.Sleep(time.Second)
			w.WriteHeader(http.StatusUnauthorized)
		}))
		Parallel(100, func(int) { Serve(h, Request("POST /")) })
		Equal(t, "guesses", guesses.Load(), 5)
	})
}

func TestBlockedHandlerHoldsUpNobodyElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := limiter(ratelimit.Rule{Limit: limit("5/h")})
		go Serve(l.Handler(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-t.Context().Done() })), Request("GET /"))
		synctest.Wait()
		expect(t, l.Handler(OK), "200 200 200 200 429", "GET /")
	})
}

func TestCancelledRequestIsStillLimited(t *testing.T) {
	h := limiter(ratelimit.Rule{Limit: limit("1/h")}).Handler(OK)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, want := range []int{200, 429} {
		Equal(t, "status", Serve(h, Request("GET /").WithContext(ctx)).Code, want)
	}
}

func TestShadowModes(t *testing.T) {
	events := new(Events)
	l := Must(ratelimit.New(ratelimit.Config{
		Name: "api", Options: scupper.Options{Observer: events}, Route: func(*http.Request) string { return "/route" },
		Rules: []ratelimit.Rule{{Name: "now", Limit: limit("3/h")}, {Name: "trial", Limit: limit("1/h"), Shadow: true}},
	}))
	h := l.Handler(OK)
	Equal(t, "policies", strings.Join(Serve(h, Request("GET /")).Header().Values("RateLimit-Policy"), ","), `"now";q=3;w=3600`)
	expect(t, h, "200 200 429", "GET /")
	l.SetShadow(true)
	w := Serve(h, Request("GET /"))
	Equal(t, "status in shadow mode", w.Code, 200)
	Equal(t, "headers in shadow mode", len(w.Header()), 0)

	stats, shadows := l.Stats(), events.Of(scupper.EventShadowRefused)
	Equal(t, "counts", [3]uint64{stats.Admitted, stats.Refused, stats.ShadowRefused}, [3]uint64{1, 1, 3})
	Equal(t, "rules", shadows[0].Rule+" "+shadows[2].Rule, "trial now")
	refusal := events.Of(scupper.EventRefused)[0]
	refusal.Duration = refusal.Duration.Round(time.Minute)
	Equal(t, "event", refusal, scupper.Event{
		Kind: scupper.EventRefused, Reason: scupper.ReasonRateLimited, Guard: "api", Rule: "now",
		Key: "192.0.2.1", Route: "/route", Threshold: "3/h", Duration: 20 * time.Minute,
	})
}

func TestPreflightsAreSkippedAndCORSHeadersKept(t *testing.T) {
	limited := Must(ratelimit.New(ratelimit.Config{
		Options: scupper.Options{Skip: func(r *http.Request) bool { return r.Method == http.MethodOptions }},
		Rules:   []ratelimit.Rule{{Limit: limit("2/h")}},
	})).Handler(OK)
	h := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", "*")
		limited.ServeHTTP(w, r)
	})
	for _, want := range []int{200, 200, 429} {
		expect(t, h, "200", "OPTIONS /")
		w := Serve(h, Request("POST /"))
		Equal(t, "status", w.Code, want)
		Equal(t, "CORS header", w.Header().Get("Access-Control-Allow-Origin"), "*")
	}
}

func TestHooksMayUseTheLimiterOrPanic(t *testing.T) {
	var l *ratelimit.Limiter
	var kept *scupper.Rejection
	l = Must(ratelimit.New(ratelimit.Config{Rules: []ratelimit.Rule{{Limit: limit("1/h")}}, Options: scupper.Options{
		Reject: func(w http.ResponseWriter, _ *http.Request, rej *scupper.Rejection) {
			kept = rej
			w.WriteHeader(http.StatusTeapot)
		},
		Observer: scupper.ObserverFunc(func(e scupper.Event) {
			if l.Stats(); e.Kind == scupper.EventAdmitted {
				panic("hook")
			}
		}),
	}}))
	expect(t, l.Handler(OK), "200 418", "GET /")
	Equal(t, "guard", kept.Guard, "ratelimit")
}

func TestPlainRuleCountsAndReportsLikeAnyOther(t *testing.T) {
	for _, when := range []func(*http.Request) bool{nil, func(*http.Request) bool { return true }} {
		events := new(Events)
		l := Must(ratelimit.New(ratelimit.Config{Options: scupper.Options{Observer: events}, Rules: []ratelimit.Rule{{Limit: limit("3/h"), When: when}}}))
		claim := ratelimit.Claim{Rule: "ratelimit", Key: "192.0.2.1"}
		Equal(t, "error", l.Allow(t.Context(), claim), nil)
		Equal(t, "error", l.Refund(t.Context(), claim), nil)
		expect(t, l.Handler(OK), "200 200 200 429", "GET /")
		Equal(t, "error", l.SetLimit("", ratelimit.Unlimited), nil)
		expect(t, l.Handler(OK), "200", "GET /")
		Equal(t, "admitted", l.Stats().Admitted, 5)
		Equal(t, "refused", l.Stats().Refused, 1)
		Equal(t, "event", events.Of(scupper.EventAdmitted)[1], scupper.Event{Kind: scupper.EventAdmitted, Guard: "ratelimit", Rule: "ratelimit", Key: "192.0.2.1"})
	}
}
