package ratelimit_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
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

const roundTrip = 2 * time.Millisecond

// distant is one replica's way to a store that is a round trip away.
type distant struct {
	store.Buckets
	refundDelay time.Duration // further to the round trip
	down        atomic.Bool
	calls       atomic.Int64
	taken       atomic.Int64 // from the buckets of the rule "hot", less refunds
}

func (d *distant) Charge(ctx context.Context, charges []store.Charge, results []store.Result) (bool, error) {
	d.calls.Add(1)
	time.Sleep(roundTrip)
	if charges[0].Cost < 0 {
		time.Sleep(d.refundDelay)
	}
	if d.down.Load() {
		return false, errors.New("down")
	}
	ok, err := d.Buckets.Charge(ctx, charges, results)
	for _, c := range charges {
		if ok && c.Name == "api:hot" {
			d.taken.Add(int64(c.Cost))
		}
	}
	return ok, err
}

func replica(buckets store.Buckets, rules ...ratelimit.Rule) *ratelimit.Limiter {
	return Must(ratelimit.New(ratelimit.Config{Name: "api", Store: buckets, Rules: rules}))
}

func hot(text string) ratelimit.Rule {
	return ratelimit.Rule{Name: "hot", Limit: limit(text), HotKeys: true}
}

var hotKey = ratelimit.Claim{Rule: "hot", Key: "192.0.2.1"}

// admit asks n times, a millisecond apart, and returns how many were admitted.
func admit(ctx context.Context, l *ratelimit.Limiter, n int, claims ...ratelimit.Claim) (admitted int) {
	for range n {
		if l.Allow(ctx, claims...) == nil {
			admitted++
		}
		time.Sleep(time.Millisecond)
	}
	return admitted
}

// idealBucket is what an exact limiter would hold, had it admitted the same requests.
type idealBucket struct {
	mu                 sync.Mutex
	burst, rate, level float64
	at                 time.Time
	admitted           int64

	lowest, highestRefused float64
}

func (b *idealBucket) note(cost int, admitted bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.level, b.at = min(b.level+time.Since(b.at).Seconds()*b.rate, b.burst), time.Now()
	if !admitted {
		b.highestRefused = max(b.highestRefused, b.level-float64(cost))
		return
	}
	b.admitted += int64(cost)
	b.level -= float64(cost)
	b.lowest = min(b.lowest, b.level)
}

func TestHotKeysKeepTheirBound(t *testing.T) {
	for seed, replicas := range []int{1, 2, 4, 4, 9, 30, 100} {
		t.Run(fmt.Sprint(replicas, " replicas"), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { testBound(t, uint64(seed), replicas) })
		})
	}
}

// testBound has calm spells, in which lots build up, and floods from a few of the replicas while the others sit on theirs.
func testBound(t *testing.T, seed uint64, replicas int) {
	const spell, spells = 6 * time.Second, 6
	random := rand.New(rand.NewPCG(seed, 0))
	burst, shared, start := 2000+random.IntN(2000), memory(), time.Now()
	rule := hot(fmt.Sprintf("600/s burst %d", burst))
	ideal := &idealBucket{burst: float64(burst), level: float64(burst), rate: 600, at: start}
	links, crash := make([]*distant, replicas), start.Add(2*spell+time.Duration(random.Int64N(int64(spell))))
	var running sync.WaitGroup
	for i := range links {
		links[i] = &distant{Buckets: shared}
		l, random := replica(links[i], rule), rand.New(rand.NewPCG(seed, uint64(i+1)))
		calmGap := time.Duration(replicas) * time.Duration(5+random.IntN(10)) * time.Millisecond
		running.Go(func() {
			for time.Since(start) < spells*spell {
				if i == 1 && time.Now().After(crash) {
					links[i].down.Store(true)
					return
				}
				gap, cost := calmGap, 1+random.IntN(8)/7
				if n := int(time.Since(start) / spell); n%2 == 1 && (i+n/2)%replicas < 2 {
					gap, cost = time.Millisecond, 1+random.IntN(8)
				}
				ideal.note(cost, l.Allow(t.Context(), ratelimit.Claim{Key: "k", Cost: cost}) == nil)
				time.Sleep(time.Duration(random.Int64N(int64(2 * gap))))
			}
		})
	}
	held := func() (tokens int64) {
		synctest.Wait()
		for _, link := range links {
			tokens += link.taken.Load()
		}
		ideal.mu.Lock()
		defer ideal.mu.Unlock()
		return tokens - ideal.admitted
	}
	var mostHeld int64
	for ; time.Since(start) < spells*spell; time.Sleep(20 * time.Millisecond) {
		mostHeld = max(mostHeld, held())
	}
	running.Wait()
	bound := 0.05 * float64(burst)
	t.Logf("of %.0f: %d held, %.0f too many, %.0f stranded", bound, mostHeld, -ideal.lowest, ideal.highestRefused)
	Equal(t, "tokens were taken ahead, and the limit was reached", mostHeld > 0 && ideal.lowest < bound, true)
	Equal(t, "held within the bound", float64(mostHeld) <= bound, true)
	Equal(t, "admitted within the bound", -ideal.lowest <= bound, true)
	Equal(t, "refused within the bound", ideal.highestRefused <= bound, true)
	time.Sleep(10 * time.Second)
	Equal(t, "at most the crashed replica's lot is lost", held() <= int64(min(replicas-1, 1)*burst/160), true)
}

// withLot runs a test on a replica that has admitted 100 requests of hotKey, and holds a lot for it.
func withLot(t *testing.T, test func(*testing.T, *ratelimit.Limiter, *distant), rules ...ratelimit.Rule) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		link := &distant{Buckets: memory()}
		l := replica(link, rules...)
		Equal(t, "admitted", admit(t.Context(), l, 100, hotKey), 100)
		time.Sleep(10 * roundTrip)
		Equal(t, "has a lot", link.taken.Load() > 100, true)
		test(t, l, link)
		time.Sleep(time.Minute)
	})
}

func TestABusyKeyNeverWaitsForTheStore(t *testing.T) {
	withLot(t, func(t *testing.T, l *ratelimit.Limiter, link *distant) {
		start, calls := time.Now(), link.calls.Load()
		Equal(t, "admitted", admit(t.Context(), l, 12_000, hotKey), 12_000)
		Equal(t, "time", time.Since(start), 12*time.Second)
		Equal(t, "50 times fewer calls", link.calls.Load()-calls < 12_000/50, true)
		time.Sleep(10 * time.Second)
		Equal(t, "taken once the key is quiet", link.taken.Load(), 12_100)
		calls = link.calls.Load()
		time.Sleep(time.Minute)
		Equal(t, "calls while idle", link.calls.Load(), calls)
	}, hot("20000/d"))
}

func TestSpendingALotAllocatesNothing(t *testing.T) {
	withLot(t, func(t *testing.T, l *ratelimit.Limiter, _ *distant) {
		allocating := 0
		for range 200 {
			if testing.AllocsPerRun(1, func() { _ = l.Allow(context.Background(), hotKey) }) > 0 {
				allocating++
			}
		}
		// The race detector makes a sync.Pool drop a quarter of what it is given.
		Equal(t, "most requests allocate nothing", allocating < 100, true)
	}, hot("1000000/d"))
}

func TestColdKeysAndSmallLimitsStayExact(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for text, gap := range map[string]time.Duration{"20000/d": time.Second, "199/d": 0} {
			link := &distant{Buckets: memory()}
			l := replica(link, hot(text))
			for range 50 {
				admit(t.Context(), l, 1, hotKey)
				time.Sleep(gap)
			}
			Equal(t, "calls and tokens under "+text, [2]int64{link.calls.Load(), link.taken.Load()}, [2]int64{50, 50})
		}
	})
}

func TestAHotKeyGetsItsWholeLimitAndLeavesTheReserve(t *testing.T) {
	rule := hot("4000/1000d")
	rule.Reserve = 0.25
	withLot(t, func(t *testing.T, l *ratelimit.Limiter, _ *distant) {
		Equal(t, "normal", admit(t.Context(), l, 3000, hotKey), 2900)
		Equal(t, "critical", admit(scupper.WithPriority(t.Context(), scupper.PriorityCritical), l, 1100, hotKey), 1000)
	}, rule)
}

func TestHotAndExactRulesAreAllOrNone(t *testing.T) {
	withLot(t, func(t *testing.T, l *ratelimit.Limiter, link *distant) {
		Equal(t, "admitted", admit(t.Context(), l, 500, ratelimit.Claim{Key: hotKey.Key}), 3)
		Equal(t, "flush", l.Flush(t.Context()), nil)
		Equal(t, "taken", link.taken.Load(), 103)
	}, hot("20000/d"), ratelimit.Rule{Name: "exact", Limit: limit("3/d")})
}

func TestALotIsCountedAndControlled(t *testing.T) {
	withLot(t, func(t *testing.T, l *ratelimit.Limiter, _ *distant) {
		h := l.Handler(OK)
		Equal(t, "peek", Must(l.Peek(t.Context(), hotKey)).Remaining, 19_900)
		Equal(t, "header", strings.Split(Serve(h, Request("GET /")).Header().Get("RateLimit"), ";")[1], "r=19899")
		Equal(t, "block", l.Block(hotKey.Key, time.Millisecond), nil)
		Equal(t, "admitted while blocked", admit(t.Context(), l, 1, hotKey), 0)
		Equal(t, "reset", l.Reset(t.Context(), hotKey), nil)
		Equal(t, "admitted", admit(t.Context(), l, 50, hotKey), 50)
		time.Sleep(10 * roundTrip)
		Equal(t, "peek after a reset", Must(l.Peek(t.Context(), hotKey)).Remaining, 19_950)
		Equal(t, "set", l.SetLimit("", limit("10/d")), nil)
		Equal(t, "admitted under a lower limit", admit(t.Context(), l, 50, hotKey), 9)
	}, hot("20000/d"))
}

func TestALotRunsOutInAnOutage(t *testing.T) {
	rule := hot("20000/d")
	rule.Fallback = ratelimit.DenyAll
	withLot(t, func(t *testing.T, l *ratelimit.Limiter, link *distant) {
		link.down.Store(true)
		Equal(t, "admitted", int64(admit(t.Context(), l, 500, hotKey)), link.taken.Load()-100)
		Equal(t, "in fallback", l.Stats().InFallback, true)
		link.down.Store(false)
		Equal(t, "admitted afterwards", admit(t.Context(), l, 3000, hotKey), 3000)
		start := time.Now()
		admit(t.Context(), l, 100, hotKey)
		Equal(t, "time with a new lot", time.Since(start), 100*time.Millisecond)
		Equal(t, "in fallback afterwards", l.Stats().InFallback, false)
	}, rule)
}

func TestHotKeysOnRedis(t *testing.T) {
	const burst, replicas = 20_000, 4
	server, admitted := redistest.Start(t), new(atomic.Int64)
	limiters := make([]*ratelimit.Limiter, replicas)
	for i := range limiters {
		shared := Must(redisstore.New(server.Client(), redisstore.Config{Timeout: 5 * time.Second}))
		t.Cleanup(func() { _ = shared.Close() })
		limiters[i] = replica(shared, hot("20000/3000d"))
	}
	ask := func(each int) {
		Parallel(replicas*8, func(i int) { admitted.Add(int64(admit(t.Context(), limiters[i%replicas], each, hotKey))) })
		for _, l := range limiters {
			Equal(t, "flush", l.Flush(t.Context()), nil)
		}
	}
	ask(300)
	Equal(t, "left", int64(Must(limiters[0].Peek(t.Context(), hotKey)).Remaining), burst-admitted.Load())
	Equal(t, "lots were taken", server.Calls("set") < int(admitted.Load()), true)
	ask(400)
	Equal(t, "admitted and left", admitted.Load()+int64(Must(limiters[0].Peek(t.Context(), hotKey)).Remaining), burst)
	Equal(t, "admitted within the bound", admitted.Load() >= burst*95/100, true)
}

func TestNamedLimitsKeepTheirBuckets(t *testing.T) {
	for _, buckets := range []store.Buckets{nil, memory()} {
		rules := func(own, plan string) []ratelimit.Rule {
			return []ratelimit.Rule{{Limit: limit(own), LimitFor: func(r *http.Request) ratelimit.Limit { return limit(plan).Named(r.URL.Path) }}}
		}
		l := replica(buckets, rules("1/h", "2/h")...)
		expect(t, l.Handler(OK), "200 200 429", "GET /pro")
		Equal(t, "error", l.SetRules(rules("1/m", "5/d")), nil)
		expect(t, l.Handler(OK), "429", "GET /pro")
		expect(t, l.Handler(OK), "200", "GET /team")
	}
}
