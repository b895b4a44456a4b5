package ratelimit_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"runtime/debug"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/store"
)

func byPath(r *http.Request) string { return r.URL.Path }

func TestADefaultRuleLeavesListedRoutesAlone(t *testing.T) {
	l := Must(ratelimit.New(ratelimit.Config{Route: byPath, Rules: []ratelimit.Rule{
		{Name: "rest", Default: true, Limit: limit("1/h")},
		{Name: "read", Routes: []string{"GET /a"}, Limit: limit("3/h")},
		{Name: "free", Routes: []string{"/free"}, Limit: ratelimit.Unlimited},
	}}))
	h := l.Handler(OK)
	expect(t, h, "200 429", "POST /a")
	expect(t, h, "429", "GET /other")
	expect(t, h, "200 200", "GET /a")
	expect(t, h, "200 429", "HEAD /a")
	for i := range 1200 { // more routes than are remembered
		expect(t, h, "429", "GET /"+strconv.Itoa(i))
	}
	expect(t, h, "200 200", "PUT /free")

	ErrorNames(t, l.SetRules([]ratelimit.Rule{{Default: true, Routes: []string{"/a"}, Limit: limit("1/s")}}), "Rules[0].Default")
	expect(t, h, "429", "GET /a")
	Equal(t, "error", l.SetRules(nil), nil)
	expect(t, h, "200", "GET /a")
	Equal(t, "Allow with no rules", l.Allow(t.Context(), ratelimit.Claim{Key: "k"}), nil)
}

func TestAnOverrideOutlastsNewRules(t *testing.T) {
	rules := func(text string) []ratelimit.Rule { return []ratelimit.Rule{{Name: "a", Limit: limit(text)}} }
	l := limiter(rules("1/h")...)
	inForce := func(want string, errs ...error) {
		t.Helper()
		Equal(t, "error", cmp.Or(errs...), nil)
		Equal(t, "limit", l.Stats().Limits["a"].String(), want)
	}
	inForce("9/h", l.SetLimit("a", limit("9/h")), l.SetRules(nil), l.SetRules(rules("2/h")))
	l.RestoreLimit("a")
	inForce("2/h")
	inForce("", l.SetLimit("", limit("9/h")), l.SetRules(nil))
	l.RestoreLimit("a")
	inForce("3/h", l.SetRules(rules("3/h")))
}

func TestBucketsOfLimitForOutlastNewRules(t *testing.T) {
	rules := func(text string) []ratelimit.Rule {
		return []ratelimit.Rule{{Limit: limit(text), LimitFor: func(*http.Request) ratelimit.Limit { return limit("2/h") }}}
	}
	l := limiter(rules("1/h")...)
	expect(t, l.Handler(OK), "200 200 429", "GET /")
	Equal(t, "error", l.SetRules(rules("1/s")), nil)
	expect(t, l.Handler(OK), "429", "GET /")
	Equal(t, "error", cmp.Or(l.SetRules(nil), l.SetRules(rules("1/s"))), nil)
	expect(t, l.Handler(OK), "429", "GET /")
}

// randomRules returns some of four rules, each with a burst of 8.
func randomRules(random *rand.Rand, key keyfunc.Func) (rules []ratelimit.Rule) {
	for _, i := range random.Perm(4)[:random.IntN(5)] {
		rule := ratelimit.Rule{
			Name: strconv.Itoa(i), Key: key, Default: i == 0, Shadow: random.IntN(4) == 0,
			Limit: ratelimit.Limit{Count: 1 + random.IntN(9), Per: time.Hour, Burst: 8},
		}
		if i > 0 {
			rule.Routes = []string{"/" + rule.Name}
		}
		rules = append(rules, rule)
	}
	return rules
}

func TestRulesComeAndGoUnderLoad(t *testing.T) {
	for seed := range uint64(8) {
		synctest.Test(t, func(t *testing.T) { // time stands still, so no token is earned
			random, key := rand.New(rand.NewPCG(seed, 0)), keyfunc.Header("User")
			config := ratelimit.Config{Name: "api", Route: byPath, Rules: []ratelimit.Rule{{Name: "0", Key: key, Limit: limit("8/h")}}}
			if seed%2 == 1 {
				config.Store = memory()
			}
			l := Must(ratelimit.New(config))
			Equal(t, "error", l.Block("blocked", time.Hour), nil)
			h := l.Handler(OK)

			var (
				sent    atomic.Uint64
				spent   sync.Map // each token that a user has been given under a rule
				clients sync.WaitGroup
				last    ratelimit.Stats
			)
			ask := func(path, user string) {
				w := Serve(h, Request("GET "+path, "User", user))
				sent.Add(1)
				quota := w.Header().Get("RateLimit")
				if w.Code != http.StatusOK && w.Code != http.StatusTooManyRequests {
					t.Errorf("seed %d: status %d", seed, w.Code)
				}
				var rule string
				var left int
				if _, err := fmt.Sscanf(quota, "%q;r=%d", &rule, &left); err == nil && w.Code == http.StatusOK {
					if _, again := spent.Swap(fmt.Sprint(user, " ", rule, " ", left), true); again || user == "blocked" {
						t.Errorf("seed %d: %s was admitted with %s", seed, user, quota)
					}
				}
			}
			for round := range 100 {
				for range 8 {
					path, user := "/"+strconv.Itoa(random.IntN(4)), []string{"blocked", "old", "old", strconv.Itoa(round / 10)}[random.IntN(4)]
					clients.Go(func() { ask(path, user) })
				}
				Equal(t, "error", l.SetRules(randomRules(random, key)), nil)
				stats := l.Stats()
				if stats.Admitted < last.Admitted || stats.Refused < last.Refused || stats.ShadowRefused < last.ShadowRefused {
					t.Errorf("seed %d: the counts went from %+v to %+v", seed, last, stats)
				}
				last = stats
				clients.Wait()
			}
			last = l.Stats()
			Equal(t, "decisions", last.Admitted+last.Refused+last.ShadowRefused, sent.Load())
			Equal(t, "error", l.SetRules(config.Rules), nil)
			expect(t, h, "429", "GET /", "User", "old")
			expect(t, h, "429", "GET /", "User", "blocked")
			expect(t, h, "200", "GET /", "User", "new")
		})
	}
}

func TestBucketNamesInAStore(t *testing.T) {
	shared := memory()
	l := Must(ratelimit.New(ratelimit.Config{Name: "api", Store: shared, Rules: []ratelimit.Rule{{Limit: limit("1/h")}}}))
	Equal(t, "error", l.Allow(t.Context(), ratelimit.Claim{Key: "k"}), nil)
	charge := store.Charge{Name: "api:api", Key: "k", Count: 1, Per: time.Hour, Burst: 1, Cost: 1}
	Equal(t, "a token is left", Must(shared.Charge(t.Context(), []store.Charge{charge}, make([]store.Result, 1))), false)
}

func TestOnePlainRuleAmongManyAllocatesNothing(t *testing.T) {
	if build, _ := debug.ReadBuildInfo(); slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector empties pools")
	}
	rules := []ratelimit.Rule{{Name: "rest", Default: true, Limit: limit("1/m")}}
	for i := range 500 {
		rules = append(rules, ratelimit.Rule{Name: strconv.Itoa(i), Routes: []string{"GET /" + strconv.Itoa(i)}, Limit: limit("1000000000/s")})
	}
	l := Must(ratelimit.New(ratelimit.Config{Route: byPath, Rules: rules}))
	h := l.Handler(OK)
	for _, line := range []string{"GET /250", "GET /refused"} {
		w, r := httptest.NewRecorder(), Request(line)
		w.Body = nil
		Equal(t, "allocations for "+line, testing.AllocsPerRun(1000, func() {
			clear(w.Header())
			h.ServeHTTP(w, r)
		}), 0)
	}
	Equal(t, "refused", l.Stats().Refused, 1000)
}
