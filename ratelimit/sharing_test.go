package ratelimit_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/guard"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/ratelimit"
)

func callFor(transport http.RoundTripper, client string, headers ...string) error {
	ctx, cancel := context.WithTimeout(scupper.WithClient(context.Background(), client), time.Second)
	defer cancel()
	r := Must(http.NewRequestWithContext(ctx, "GET", "http://a.test/", nil))
	r.Header = Request("GET /", headers...).Header
	_, err := transport.RoundTrip(r)
	return err
}

// contend has 100 clients ask once a second for 10 s, beside one that began earlier and asks
// 1,000 times a second. It returns how many requests of each sort passed in that time.
func contend(ask func(client string) bool) (ordinary, greedy int64) {
	var (
		running sync.WaitGroup
		passed  [2]atomic.Int64
	)
	const lead = 2 * time.Second
	start, random := time.Now(), rand.New(rand.NewPCG(1, 2))
	send := func(sort int, client string, at time.Duration) {
		running.Add(1)
		time.AfterFunc(at, func() {
			defer running.Done()
			if ask(client) && time.Since(start) >= lead {
				passed[sort].Add(1)
			}
		})
	}
	for i := range 12_000 {
		send(1, "greedy", time.Duration(i)*time.Millisecond)
	}
	for i := range 1000 {
		send(0, strconv.Itoa(i%100), lead+time.Duration(i/100)*time.Second+time.Duration(random.Int64N(int64(time.Second))))
	}
	running.Wait()
	return passed[0].Load(), passed[1].Load()
}

func TestOneClientCannotUseUpASharedLimit(t *testing.T) {
	ceiling := ratelimit.Rule{Name: "all", Global: true, Limit: limit("150/s")}
	host := ratelimit.Rule{Name: "host", Limit: limit("150/s")}
	ample := ratelimit.Rule{Name: "user", Key: user, Limit: limit("10000/s")}
	calling := func(rules ...ratelimit.Rule) func(string) bool {
		transport := limiter(rules...).Transport(&upstream{})
		return func(client string) bool { return callFor(transport, client) == nil }
	}
	for name, build := range map[string]func() func(string) bool{
		"Handler": func() func(string) bool {
			h, template := limiter(ample, ceiling).Handler(OK), Request("GET /")
			return func(client string) bool {
				r := template.Clone(context.Background())
				r.Header.Set("User", client)
				return Serve(h, r).Code == http.StatusOK
			}
		},
		"Allow": func() func(string) bool {
			l := limiter(ceiling)
			return func(client string) bool {
				return l.Allow(scupper.WithClient(context.Background(), client), ratelimit.Claim{}) == nil
			}
		},
		"Transport":            func() func(string) bool { return calling(host) },
		"Transport, two rules": func() func(string) bool { return calling(ample, ceiling) },
	} {
		synctest.Test(t, func(t *testing.T) {
			ordinary, greedy := contend(build())
			if total := ordinary + greedy; ordinary < 990 || total < 1350 || total > 1660 {
				t.Errorf("%s passed %d of 1000 ordinary requests, and %d greedy ones", name, ordinary, greedy)
			}
		})
	}
}

func TestEqualClientsCanUseAWholeCeiling(t *testing.T) {
	for _, clients := range []int{1, 2, 5, 20} {
		l := limiter(ratelimit.Rule{Global: true, Limit: limit("20/h")})
		for i := range 21 {
			Equal(t, fmt.Sprint("request ", i, " of ", clients, " clients"), l.Allow(t.Context(), ratelimit.Claim{Key: strconv.Itoa(i % clients)}) == nil, i < 20)
		}
	}
}

func TestARuleIsOneBucketEverywhere(t *testing.T) {
	l := limiter(ratelimit.Rule{Key: user, Limit: limit("3/h")})
	transport, ann := l.Transport(&upstream{}), ratelimit.Claim{Key: "ann"}
	for range 2 {
		Equal(t, "Transport", callFor(transport, "", "User", "ann"), nil)
		Equal(t, "Allow", l.Allow(t.Context(), ann), nil)
		Equal(t, "tokens", Must(l.Peek(t.Context(), ann)).Remaining, 1)
		expect(t, l.Handler(OK), "200 429", "GET /", "User", "ann")
		Equal(t, "Transport when empty", ReasonOf(callFor(transport, "", "User", "ann")), scupper.ReasonRateLimited)
		Equal(t, "Reset", l.Reset(t.Context(), ann), nil)
	}
	Equal(t, "counts", [2]uint64{l.Stats().Admitted, l.Stats().Refused}, [2]uint64{6, 4})
}

func TestAVacantTurnGoesToTheNextCall(t *testing.T) {
	eachPacing(t, onePerSecond, func(t *testing.T, _ *ratelimit.Limiter, transport http.RoundTripper, server *upstream) {
		_ = call(transport, time.Hour, "http://a.test/")
		ctx, cancel := context.WithCancel(t.Context())
		go func() { _, _ = transport.RoundTrip(Request("GET http://a.test/").WithContext(ctx)) }()
		synctest.Wait()
		go func() { _ = call(transport, time.Hour, "http://a.test/") }()
		synctest.Wait()
		cancel()
		synctest.Wait()
		Parallel(2, func(int) { _ = call(transport, time.Hour, "http://a.test/") })
		server.saw(t, "0s 1s 2s 3s")
	})
}

func TestWhomAPauseHolds(t *testing.T) {
	paused := func(transport http.RoundTripper, client string, headers ...string) bool {
		return ReasonOf(callFor(transport, client, headers...)) == scupper.ReasonPaused
	}
	pacing := func() http.RoundTripper {
		return limiter(ratelimit.Rule{Limit: ratelimit.Unlimited}).Transport(&upstream{})
	}
	for _, name := range []string{"Authorization", "Api-Key", "Cookie"} {
		transport := pacing()
		for i := range 10 {
			_ = callFor(transport, "", name, strconv.Itoa(i), "X-Pause", "3600", "Idempotency-Key", "a")
		}
		Equal(t, "the same "+name, paused(transport, "", name, "0", "Idempotency-Key", "b"), true)
		Equal(t, "another "+name, paused(transport, "", name, "bo"), false)
	}

	transport := pacing()
	for _, client := range []string{"ann", "bo", "cy"} {
		_ = callFor(transport, client, "X-Pause", "60")
		Equal(t, client, paused(transport, client), true)
		Equal(t, "another client", paused(transport, "di"), false)
	}
	for _, client := range []string{"ed", "flo", "gus"} {
		_ = callFor(transport, client, "X-Pause", "60")
	}
	Equal(t, "everyone, after three in a row", paused(transport, "di"), true)
}

func TestHandlerNamesTheClient(t *testing.T) {
	ample := limit("1000/s")
	for want, rules := range map[string][]ratelimit.Rule{
		"ann": {
			{Name: "all", Global: true, Limit: ample},
			{Name: "failures", Key: keyfunc.Header("Account"), ChargeIf: failed, Limit: ample},
			{Name: "absent", Key: keyfunc.Header("Absent"), Limit: ample},
			{Name: "user", Key: user, Limit: ample},
		},
		"bo":        {{Key: keyfunc.Header("Account"), Limit: ample}},
		"192.0.2.1": {{Global: true, Limit: ample}},
	} {
		h := limiter(rules...).Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			Equal(t, "client", guard.Client(w, r), want)
		}))
		for range 100 {
			expect(t, h, "200", "GET /", "User", "ann", "Account", "bo")
		}
	}
}
