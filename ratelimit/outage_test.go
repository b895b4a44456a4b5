package ratelimit_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/redistest"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/store"
	"github.com/scupper-go/scupper/store/redisstore"
)

func memory() *store.Memory { return Must(store.NewMemory(store.MemoryConfig{})) }

func redisStore(t *testing.T, server *redistest.Server) *redisstore.Store {
	s := Must(redisstore.New(server.Client(), redisstore.Config{Timeout: 10 * time.Second, Logger: slog.New(slog.DiscardHandler)}))
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// flaky is a store that fails on demand.
type flaky struct {
	store.Buckets
	down bool
}

func (f *flaky) Charge(ctx context.Context, charges []store.Charge, results []store.Result) (bool, error) {
	if f.down || ctx.Err() != nil {
		return false, errors.New("down")
	}
	return f.Buckets.Charge(ctx, charges, results)
}

func TestStateBelongsToTheNamedLimiter(t *testing.T) {
	for name, open := range map[string]func(*testing.T) store.Buckets{
		"memory": func(*testing.T) store.Buckets { return memory() },
		"redis":  func(t *testing.T) store.Buckets { return redisStore(t, redistest.Start(t)) },
	} {
		t.Run(name, func(t *testing.T) {
			shared := open(t)
			named := func(name, text string) http.Handler {
				return Must(ratelimit.New(ratelimit.Config{Name: name, Store: shared, Rules: []ratelimit.Rule{{Name: "ip", Limit: limit(text)}}})).Handler(OK)
			}
			expect(t, named("login", "1/h"), "200 429", "GET /")
			instances := []http.Handler{named("api", "50/day"), named("api", "50/day")}
			var admitted atomic.Int64
			Parallel(500, func(i int) {
				if Serve(instances[i%2], Request("GET /")).Code == http.StatusOK {
					admitted.Add(1)
				}
			})
			Equal(t, "admitted", admitted.Load(), 50)
		})
	}
}

func TestOutagePolicies(t *testing.T) {
	six := []ratelimit.Rule{{Limit: limit("6/h")}}
	for name, test := range map[string]struct {
		config ratelimit.Config
		want   string
	}{
		"share":           {ratelimit.Config{Rules: six, Replicas: 3}, "200 200 429"},
		"at least one":    {ratelimit.Config{Rules: six, Replicas: 100}, "200 429"},
		"named limit":     {ratelimit.Config{Rules: []ratelimit.Rule{{Limit: limit("6/h"), Fallback: limit("1/h")}}}, "200 429"},
		"named unlimited": {ratelimit.Config{Rules: []ratelimit.Rule{{Limit: limit("1/h"), Fallback: ratelimit.Unlimited}}}, "200 200"},
		"named deny":      {ratelimit.Config{Rules: []ratelimit.Rule{{Limit: limit("1/h"), Fallback: ratelimit.DenyAll}}}, "503"},
		"over the share":  {ratelimit.Config{Rules: []ratelimit.Rule{{Limit: limit("6/h"), Cost: func(*http.Request) int { return 3 }}}, Replicas: 3}, "503"},
		"stricter plan":   {ratelimit.Config{Rules: []ratelimit.Rule{{Limit: limit("60/m"), Fallback: limit("5/m"), LimitFor: func(*http.Request) ratelimit.Limit { return limit("1/d") }}}}, "200 429"},
		"refund":          {ratelimit.Config{Rules: []ratelimit.Rule{{Limit: limit("1/h"), ChargeIf: failed}}}, "200 200"},
		"refuse":          {ratelimit.Config{Rules: six, Outage: store.PolicyRefuse}, "503 503"},
		"refuse, shadow":  {ratelimit.Config{Rules: []ratelimit.Rule{{Limit: limit("1/h"), Shadow: true}}, Outage: store.PolicyRefuse}, "200"},
		"allow":           {ratelimit.Config{Rules: six, Outage: store.PolicyAllow}, "200 200 200 200 200 200 200"},
	} {
		t.Run(name, func(t *testing.T) {
			test.config.Name, test.config.Store = "api", &flaky{down: true}
			expect(t, Must(ratelimit.New(test.config)).Handler(OK), test.want, "GET /")
		})
	}
}

func TestFallbackRateIsDividedAndItsStateReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		events, shared := new(Events), &flaky{Buckets: memory()}
		l := Must(ratelimit.New(ratelimit.Config{
			Name: "api", Store: shared, Replicas: 4, Options: scupper.Options{Observer: events},
			Rules: []ratelimit.Rule{{Limit: limit("1/s")}},
		}))
		h := l.Handler(OK)
		expect(t, h, "200 429", "GET /")
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		Equal(t, "error", l.Allow(cancelled, ratelimit.Claim{}), context.Canceled)
		Equal(t, "states after a refusal and a cancellation", events.States(), "")

		shared.down = true
		expect(t, h, "200", "GET /")
		Equal(t, "Retry-After", Serve(h, Request("GET /")).Header().Get("Retry-After"), "4")
		Equal(t, "in fallback", l.Stats().InFallback, true)
		shared.down = false
		expect(t, h, "429", "GET /")
		Equal(t, "states just after", events.States(), "fallback")
		time.Sleep(time.Second)
		expect(t, h, "200", "GET /")
		Equal(t, "states", events.States(), "fallback normal")
	})
}

func TestFleetThroughARealOutage(t *testing.T) {
	server := redistest.Start(t)
	var stores []*redisstore.Store
	var fleet []*ratelimit.Limiter
	for i := range 3 {
		stores = append(stores, redisStore(t, server))
		fleet = append(fleet, Must(ratelimit.New(ratelimit.Config{Name: "api", Store: stores[i], Rules: []ratelimit.Rule{{Key: user, Limit: limit("6/h")}}})))
	}
	for _, s := range stores {
		Eventually(t, "the replicas see each other", func() bool { return s.Replicas("api") == 3 })
	}
	expect(t, fleet[0].Handler(OK), "200 200 200 200 200 200 429", "GET /", "User", "flood")

	server.Kill()
	for _, l := range fleet {
		expect(t, l.Handler(OK), "200 200 429", "GET /", "User", "ann")
	}
	time.Sleep(1100 * time.Millisecond) // past the time for which a refusal is normally kept
	expect(t, fleet[0].Handler(OK), "429", "GET /", "User", "flood")
	Equal(t, "still in fallback", fleet[0].Stats().InFallback, true)

	server.Restart()
	Eventually(t, "the limiter is back on Redis", func() bool {
		_ = fleet[0].Allow(t.Context(), ratelimit.Claim{Key: time.Now().String()})
		return !fleet[0].Stats().InFallback
	})
	expect(t, fleet[0].Handler(OK), "200 200 200 200 200 200 429", "GET /", "User", "bo")
}

func TestReplicasThatStartDuringAnOutageTakeACautiousShare(t *testing.T) {
	server := redistest.Start(t)
	server.Kill()
	shared := redisStore(t, server)
	for cost, want := range map[int]int{1: 10, 50: 1} {
		rule := ratelimit.Rule{Limit: limit("100/day"), Cost: func(*http.Request) int { return cost }}
		h := Must(ratelimit.New(ratelimit.Config{Name: "api", Store: shared, Rules: []ratelimit.Rule{rule}})).Handler(OK)
		admitted := 0
		for range 100 {
			if Serve(h, Request("GET /")).Code == http.StatusOK {
				admitted++
			}
		}
		Equal(t, "admitted", admitted, want)
	}
}
