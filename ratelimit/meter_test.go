package ratelimit_test

import (
	"context"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/bulkhead"
	"github.com/scupper-go/scupper/internal/redistest"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/store"
)

func everyone(*http.Request) string { return "k" }

func rows(text string) ratelimit.Rule {
	return ratelimit.Rule{Name: "rows", Key: everyone, Meter: "rows", Limit: limit(text)}
}

func work(text string) ratelimit.Rule {
	return ratelimit.Rule{Name: "work", Key: everyone, Limit: limit(text)}
}

func sharing(shared store.Buckets, rules ...ratelimit.Rule) *ratelimit.Limiter {
	return Must(ratelimit.New(ratelimit.Config{Name: "api", Store: shared, Rules: rules}))
}

func left(l *ratelimit.Limiter, rule string) int {
	return Must(l.Peek(context.Background(), ratelimit.Claim{Rule: rule, Key: "k"})).Remaining
}

// reporting reports the amount in the X-Rows header.
var reporting = http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
	amount, _ := strconv.Atoi(r.Header.Get("X-Rows"))
	ratelimit.Report(r.Context(), "rows", amount)
})

// lagging is a store whose calls take time, which is a millisecond if delay is nil.
type lagging struct {
	store.Buckets
	delay func() time.Duration
}

func (d *lagging) Charge(ctx context.Context, charges []store.Charge, results []store.Result) (bool, error) {
	if d.delay == nil {
		time.Sleep(time.Millisecond)
	} else {
		time.Sleep(d.delay())
	}
	return d.Buckets.Charge(ctx, charges, results)
}

func TestReportsAddUpUnderTheirOwnRules(t *testing.T) {
	for name, open := range map[string]func(*testing.T) store.Buckets{
		"memory": func(*testing.T) store.Buckets { return nil },
		"redis":  func(t *testing.T) store.Buckets { return redisStore(t, redistest.Start(t)) },
	} {
		t.Run(name, func(t *testing.T) {
			tokens := ratelimit.Rule{Name: "tokens", Key: everyone, Meter: "tokens", Limit: limit("1000/day")}
			l := sharing(open(t), rows("1000/day"), tokens)
			var ctx context.Context
			h := l.Handler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				ctx = r.Context()
				Parallel(100, func(int) { ratelimit.Report(ctx, "rows", 3) })
				ratelimit.Report(ctx, " Tokens", 7)
				Equal(t, "a negative report counted", ratelimit.Report(ctx, "rows", -5), false)
				Equal(t, "an unknown name counted", ratelimit.Report(ctx, "bytes", 5), false)
			}))
			expect(t, h, "200", "GET /")
			Equal(t, "rows", left(l, "rows"), 700)
			Equal(t, "tokens", left(l, "tokens"), 993)
			ratelimit.Report(ctx, "rows", 2000)
			expect(t, h, "429", "GET /")
		})
	}
}

func TestDebtAboveTheBurstHasATrueRetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := limiter(rows("100/s")).Handler(reporting)
		expect(t, h, "200", "GET /", "X-Rows", "1095")
		Equal(t, "Retry-After", Serve(h, Request("GET /")).Header().Get("Retry-After"), "10")
		time.Sleep(10*time.Second - time.Millisecond)
		expect(t, h, "429", "GET /")
		time.Sleep(time.Millisecond)
		expect(t, h, "200", "GET /")
	})
}

func TestAbsurdReportsCostADay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := limiter(rows("100/s"))
		_ = l.Do(t.Context(), func(ctx context.Context) error {
			for range 3 {
				ratelimit.Report(ctx, "rows", math.MaxInt)
			}
			return nil
		}, ratelimit.Claim{Key: "k"})
		wait := Must(l.Peek(t.Context(), ratelimit.Claim{Key: "k"})).RetryAfter
		Equal(t, "wait", wait.Round(time.Minute), 24*time.Hour)
	})
}

func TestWhoPays(t *testing.T) {
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	for name, c := range map[string]struct {
		ctx        context.Context
		next       http.Handler
		rows, work int
	}{
		"silence":            {t.Context(), OK, 0, 0},
		"a panic":            {t.Context(), http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(time.Second); panic("x") }), 50, 1000},
		"a client that left": {gone, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(time.Second) }), 50, 1000},
		"a refusal":          {t.Context(), slowly(limiter(ratelimit.Rule{Limit: ratelimit.DenyAll}).Handler(OK)), 0, 0},
		"a refusal passed on": {t.Context(), slowly(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			scupper.WriteError(w, r, &scupper.Rejection{Reason: scupper.ReasonBreakerOpen})
		})), 0, 1000},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := limiter(rows("1000/day"), work("60s/day"))
				Panics(func() { Serve(l.Handler(c.next), Request("GET /").WithContext(c.ctx)) })
				Equal(t, "rows", 1000-left(l, "rows"), c.rows)
				Equal(t, "work", 60_000-left(l, "work"), c.work)
			})
		})
	}
}

func slowly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(time.Second)
		next.ServeHTTP(w, r)
	})
}

func TestTimeInAQueueIsFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := limiter(work("60s/1000d"))
		h := l.Handler(Must(bulkhead.New(bulkhead.Config{MaxConcurrent: 1, MaxQueue: 9, MaxWait: time.Minute})).Handler(Sleeping(500 * time.Millisecond)))
		Parallel(10, func(int) { expect(t, h, "200", "POST /") })
		Equal(t, "left", left(l, "work"), 55_000)
	})
}

func TestAStreamPaysAsItGoesAndUnderTheLatestRules(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := limiter(work("10s/min"))
		go Serve(l.Handler(Sleeping(time.Hour)), Request("GET /"))
		time.Sleep(time.Minute)
		expect(t, l.Handler(OK), "429", "GET /")
		Equal(t, "SetRules", l.SetRules([]ratelimit.Rule{work("600s/min")}), nil)
		time.Sleep(10 * time.Minute)
		expect(t, l.Handler(OK), "200", "GET /")
		time.Sleep(time.Hour)
	})
}

func TestShadowChargesOnlyWhatItWouldAdmit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rule := rows("100/s")
		whole := limiter(rule)
		whole.SetShadow(true)
		rule.Shadow = true
		for _, l := range []*ratelimit.Limiter{whole, limiter(rule)} {
			expect(t, l.Handler(reporting), "200 200 200", "GET /", "X-Rows", "200")
			Equal(t, "ShadowRefused", l.Stats().ShadowRefused, 2)
			time.Sleep(2 * time.Second)
			Equal(t, "left", left(l, "rows"), 100)
		}
	})
}

func TestSettlingHoldsUpTheNextRequestAndFlushButNotTheResponse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := &lagging{Buckets: memory()}
		l, began := sharing(shared, rows("100/day")), time.Now()
		expect(t, l.Handler(reporting), "200", "GET /", "X-Rows", "60")
		Equal(t, "time to respond", time.Since(began), time.Millisecond)
		Equal(t, "Flush", l.Flush(t.Context()), nil)
		Equal(t, "left", left(sharing(shared, rows("100/day")), "rows"), 40)
		expect(t, l.Handler(reporting), "200 429", "GET /", "X-Rows", "60")
	})
}

func TestChargingThroughAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := &flaky{Buckets: memory(), down: true}
		h := Must(ratelimit.New(ratelimit.Config{Name: "api", Store: shared, Replicas: 50, Rules: []ratelimit.Rule{rows("1000/day")}})).Handler(reporting)
		expect(t, h, "200 200", "GET /", "X-Rows", "0")
		expect(t, h, "200 429", "GET /", "X-Rows", "30")
		synctest.Wait()
		shared.down = false
		expect(t, h, "200", "GET /")
		synctest.Wait()
	})
}

func TestTransportChargesWhatItsCallerReports(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := limiter(rows("1000/1000d"), work("60s/1000d"))
		client := &http.Client{Transport: l.Transport(Direct(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "text") })))}
		call := func(ctx context.Context) context.Context {
			response := Must(client.Do(Must(http.NewRequestWithContext(ctx, http.MethodGet, "http://model.test/", nil))))
			defer response.Body.Close()
			time.Sleep(time.Second)
			return response.Request.Context()
		}
		ctx := call(t.Context())
		Equal(t, "left before the report", left(l, "rows"), 950)
		ratelimit.Report(ctx, "rows", 10)
		ctx = ratelimit.WithMeter(t.Context())
		call(ctx)
		ratelimit.Report(ctx, "rows", 200)
		Equal(t, "rows", left(l, "rows"), 790)
		Equal(t, "work", left(l, "work"), 58_000)
	})
}

func TestWaitingCallsFollowRefundsAndDebts(t *testing.T) {
	for cost, want := range map[int]int64{1: 100, 5000: 20} {
		synctest.Test(t, func(t *testing.T) {
			transport := limiter(rows("1000/min")).Transport(Direct(Sleeping(time.Second)))
			var sent atomic.Int64
			Parallel(100, func(int) {
				if response, err := transport.RoundTrip(Request("GET http://model.test/")); err == nil {
					ratelimit.Report(response.Request.Context(), "rows", cost)
					_ = response.Body.Close()
					sent.Add(1)
				}
			})
			Equal(t, "calls sent", sent.Load(), want)
		})
	}
}

// When a request starts, the limit covers the cost of those that have ended and a deposit for each that is running.
func TestParallelRequestsKeepToTheBound(t *testing.T) {
	const burst, deposit, slowestCall = 60_000, 3000, 5 * time.Millisecond
	for seed := range uint64(12) {
		synctest.Test(t, func(t *testing.T) {
			var (
				mu      sync.Mutex
				random  = rand.New(rand.NewPCG(seed, 1))
				delays  = rand.New(rand.NewPCG(seed, 2))
				covered int
				began   = time.Now()
			)
			shared := &lagging{memory(), func() time.Duration {
				mu.Lock()
				defer mu.Unlock()
				return time.Duration(delays.Int64N(int64(slowestCall)))
			}}
			rule := [...]ratelimit.Rule{rows("60000/min"), work("60s/min")}[seed%2]
			replicas := []*ratelimit.Limiter{sharing(shared, rule), sharing(shared, rule), sharing(shared, rule), sharing(shared, rule)}
			var all sync.WaitGroup
			var first, later atomic.Int64
			for i := range 1500 {
				start, cost, admitted := time.Duration(0), 10_000+random.IntN(20_000), &first
				if i >= 1000 {
					start, cost, admitted = time.Second+time.Duration(random.Int64N(int64(time.Hour))), random.IntN(20_000), &later
				}
				if i%100 == 0 && seed%4 < 2 {
					cost = int(time.Hour.Milliseconds())
				}
				all.Go(func() {
					time.Sleep(start)
					counted := min(cost, deposit)
					err := replicas[i%len(replicas)].Do(t.Context(), func(ctx context.Context) error {
						admitted.Add(1)
						mu.Lock()
						covered += counted
						if allowed := burst + int(time.Since(began).Milliseconds()); covered > allowed {
							t.Errorf("seed %d: a request started with %d used, where the limit allows %d", seed, covered, allowed)
						}
						mu.Unlock()
						time.Sleep(time.Duration(cost) * time.Millisecond)
						ratelimit.Report(ctx, "rows", cost)
						return nil
					}, ratelimit.Claim{Key: "k"})
					if err == nil {
						time.Sleep(3 * slowestCall) // for its payments to land
						mu.Lock()
						covered += cost - counted
						mu.Unlock()
					}
				})
			}
			all.Wait()
			Equal(t, "admitted of 1,000 at once", first.Load(), burst/deposit)
			if seed%4 >= 2 && later.Load() < 100 {
				t.Errorf("seed %d: only %d were admitted once the debt was paid", seed, later.Load())
			}
		})
	}
}

func TestTimeLimitsAsText(t *testing.T) {
	for text, want := range map[string]string{
		"60s/min": "60s/m", "60 S of work a Minute": "60s/m", "1m30s per hour, burst 10 s": "90s/h burst 10s",
		"2 hours/day": "7200s/d", "0.5s/s": "500ms/s", "10 min every 2h": "600s/2h",
	} {
		Equal(t, text, limit(text).String(), want)
		Equal(t, want, limit(want), limit(text))
	}
	Equal(t, "TimeLimit", ratelimit.TimeLimit(time.Minute, time.Minute), limit("60s/min"))
	for text, want := range map[string]string{"10M/day": "millions", "0s/min": "zero", "60s/min burst 5": "burst", "0.5ms/s": "milliseconds"} {
		_, err := ratelimit.ParseLimit(text)
		ErrorNames(t, err, want)
	}
}

func TestMisuseOfChargingAfterwardsIsAnError(t *testing.T) {
	always := func(int) bool { return true }
	for field, rule := range map[string]ratelimit.Rule{
		"Meter":    rows("1s/s"),
		"ChargeIf": {Limit: limit("1/s"), Meter: "rows", ChargeIf: always},
		"Fallback": {Limit: limit("1s/s"), Fallback: limit("1/s")},
	} {
		_, err := ratelimit.New(ratelimit.Config{Rules: []ratelimit.Rule{rule}})
		ErrorNames(t, err, field)
	}
	l := limiter(rows("10/s"))
	ErrorNames(t, l.SetLimit("rows", limit("1s/s")), "Meter")
	ErrorNames(t, l.Allow(t.Context(), ratelimit.Claim{Key: "k"}), "Limiter.Do")
	Equal(t, "reason", ReasonOf(l.Allow(t.Context(), ratelimit.Claim{Key: "k", Cost: 11})), scupper.ReasonCostTooHigh)
}

func TestLongRequestsThatReportLastDoNotPileUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := limiter(rows("1000/min"))
		h := l.Handler(Sleeping(time.Hour))
		Parallel(3000, func(i int) {
			time.Sleep(time.Duration(i) * time.Second)
			Serve(h, Request("GET /"))
		})
		if n := l.Stats().Admitted; n < 20 || n > 60 {
			t.Errorf("%d ran at once, want 20 to 60", n)
		}
		expect(t, l.Handler(OK), "200", "GET /")
	})
}

func TestADepositComesBackAsTheSameShareOfAChangedLimit(t *testing.T) {
	for text, want := range map[string]int{"1000/day": 500, "1000000/day": 500_000} {
		synctest.Test(t, func(t *testing.T) {
			l := limiter(rows("100000/day"))
			Equal(t, "half is spent", l.Allow(t.Context(), ratelimit.Claim{Key: "k", Cost: 50_000}), nil)
			err := l.Do(t.Context(), func(context.Context) error { return l.SetLimit("rows", limit(text)) }, ratelimit.Claim{Key: "k"})
			Equal(t, "error", err, nil)
			Equal(t, "left of "+text, left(l, "rows"), want)
		})
	}
}
