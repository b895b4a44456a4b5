package bulkhead_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/bulkhead"
	"github.com/scupper-go/scupper/internal/client"
	"github.com/scupper-go/scupper/internal/guard"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/store"
)

// A door does work for a party through one of a bulkhead's interfaces, and reports whether it was done.
type door func(ctx context.Context, b *bulkhead.Bulkhead, party int, work func(context.Context) error) bool

func address(party int) string { return fmt.Sprintf("198.51.100.%d:1", party) }

func from(party int, r *http.Request) *http.Request {
	r.RemoteAddr = address(party)
	return r
}

func throughHandler(ctx context.Context, b *bulkhead.Bulkhead, party int, work func(context.Context) error) bool {
	h := b.Handler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _ = work(r.Context()) }))
	return Serve(h, (&http.Request{Method: "GET", RemoteAddr: address(party)}).WithContext(ctx)).Code == 200
}

func toHost(ctx context.Context, b *bulkhead.Bulkhead, party int, work func(context.Context) error) bool {
	_, err := b.Transport(RoundTripper(func(r *http.Request) (*http.Response, error) {
		return &http.Response{}, work(r.Context())
	})).RoundTrip(Must(http.NewRequestWithContext(ctx, "GET", "http://"+address(party), nil)))
	return err == nil
}

func forCaller(ctx context.Context, b *bulkhead.Bulkhead, party int, work func(context.Context) error) bool {
	return toHost(scupper.WithClient(ctx, address(party)), b, 200, work)
}

func plainly(ctx context.Context, b *bulkhead.Bulkhead, party int, work func(context.Context) error) bool {
	permit, err := b.Acquire(scupper.WithClient(ctx, address(party)), "")
	defer permit.Release()
	return err == nil && work(ctx) == nil
}

func lasting(d time.Duration) func(context.Context) error {
	return func(ctx context.Context) error { return guard.Sleep(ctx, d) }
}

// crowd is ordinary parties beside party 0, which begins at hogFrom and takes hogTakes for each call.
type crowd struct {
	hogFrom, hogEvery, hogTakes time.Duration
}

// run returns the parts of the ordinary parties' and the hog's calls that were done, and the most that ran at once.
func (c crowd) run(b *bulkhead.Bulkhead, enter door) (ordinary, hog float64, most int64) {
	ctx, cancel := context.WithCancel(context.Background())
	var (
		calls         sync.WaitGroup
		mu            sync.Mutex
		running       int64
		asked, served [2]atomic.Int64
	)
	note := func(n int64) {
		mu.Lock()
		defer mu.Unlock()
		running += n
		most = max(most, running)
	}
	send := func(party int, takes time.Duration) {
		asked[min(party, 1)].Add(1)
		calls.Go(func() {
			if enter(ctx, b, party, func(ctx context.Context) error { note(1); defer note(-1); return lasting(takes)(ctx) }) {
				served[min(party, 1)].Add(1)
			}
		})
	}
	random := rand.New(rand.NewPCG(1, 2))
	for now := time.Duration(0); now < 5*time.Second; now += ms {
		if now >= c.hogFrom && now%c.hogEvery == 0 {
			send(0, c.hogTakes)
		}
		if now >= time.Second && random.IntN(20) == 0 {
			send(1+random.IntN(100), 5*ms)
		}
		time.Sleep(ms)
	}
	time.Sleep(2 * time.Second)
	cancel()
	calls.Wait()
	return float64(served[1].Load()) / float64(asked[1].Load()), float64(served[0].Load()) / float64(asked[0].Load()), most
}

func TestOnePartyCannotTakeTheOthersPlaces(t *testing.T) {
	doors := map[string]door{"handler": throughHandler, "host": toHost, "caller": forCaller, "plain": plainly}
	for name, config := range map[string]bulkhead.Config{
		"default": {}, "two": {MaxConcurrent: 2}, "ten": {MaxConcurrent: 10}, "queue": {MaxConcurrent: 10, MaxQueue: 50},
		"compartments": {MaxPerKey: 10}, "shares": {Guaranteed: 5}, "fleet": {Name: "n", FleetMax: 10},
	} {
		for doorName, enter := range doors {
			for _, c := range []crowd{{0, 4 * ms, time.Hour}, {0, 4 * ms, 600 * ms}, {2 * time.Second, 4 * ms, time.Hour}} {
				if doorName == "plain" && c.hogFrom == 0 && c.hogTakes == time.Hour {
					continue // a permit that was taken when nobody else was there cannot be taken back
				}
				synctest.Test(t, func(t *testing.T) {
					if config.FleetMax > 0 {
						config.Store = Must(store.NewMemory(store.MemoryConfig{}))
					}
					b := Must(bulkhead.New(config))
					ordinary, _, most := c.run(b, enter)
					if ordinary < 0.99 || most > int64(b.Stats().Size.MaxConcurrent) {
						t.Errorf("%s, %s, %v: %.3f of ordinary calls were served, and %d ran at once", name, doorName, c, ordinary, most)
					}
					idle(t, b)
				})
			}
		}
	}
}

func TestBigHealthyPartyKeepsMostOfTheCapacity(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := Must(bulkhead.New(bulkhead.Config{}))
		ordinary, big, _ := crowd{0, ms, 90 * ms}.run(b, toHost)
		Equal(t, "calls served with 90 places in use by one host", [2]float64{ordinary, big}, [2]float64{1, 1})
		Equal(t, "recalled", b.Stats().Recalled, 0)
	})
}

func TestLoneClientHasEveryPlaceUntilOthersComeAndAfterTheyGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := Must(bulkhead.New(bulkhead.Config{}))
		places := func() int {
			held := fill(b, "big")
			release(held)
			return len(held)
		}
		Equal(t, "places when alone", places(), 100)
		Must(b.Acquire(t.Context(), "small")).Release()
		for range 300 { // some of these have passes
			Must(b.Acquire(t.Context(), "small")).Release()
		}
		if got := places(); got < 50 || got > 95 {
			t.Errorf("%d places beside another", got)
		}
		time.Sleep(time.Minute)
		Equal(t, "places when alone again", places(), 100)
	})
}

func TestNobodyWaitsTwiceForPlacesThatNeverComeBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := Must(bulkhead.New(bulkhead.Config{}))
		fill(b, "hog")
		time.Sleep(time.Second)
		for _, want := range []time.Duration{1500 * ms, 0} {
			began := time.Now()
			_, err := b.Acquire(t.Context(), "other")
			Equal(t, "reason", ReasonOf(err), scupper.ReasonBulkheadFull)
			Equal(t, "wait", time.Since(began), want)
		}
	})
}

func TestClientsTakeTurnsInTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := Must(bulkhead.New(bulkhead.Config{MaxConcurrent: 1, MaxQueue: 6, MaxWait: time.Hour}))
		log := new(Log)
		for _, key := range "aaaaaaaabbc" {
			go func() {
				if permit, err := b.Acquire(t.Context(), string(key)); err == nil {
					Must(io.WriteString(log, string(key)))
					time.Sleep(ms)
					permit.Release()
				}
			}()
			synctest.Wait()
		}
		time.Sleep(time.Second)
		Equal(t, "order", log.String(), "abcabaa")
	})
}

func TestHogSpreadOverReplicasLeavesPlacesInTheFleet(t *testing.T) {
	for _, hogFrom := range []time.Duration{0, 2 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			a, b, _ := pair(bulkhead.Config{FleetMax: 20})
			var turn atomic.Int64
			ordinary, _, most := crowd{hogFrom, 4 * ms, time.Hour}.run(nil, func(ctx context.Context, _ *bulkhead.Bulkhead, party int, work func(context.Context) error) bool {
				return throughHandler(ctx, [...]*bulkhead.Bulkhead{a, b}[turn.Add(1)%2], party, work)
			})
			if ordinary < 0.99 || most > 20 {
				t.Errorf("%.3f of ordinary calls were served, and %d ran at once", ordinary, most)
			}
		})
	}
}

func TestClientsShareACompartment(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := Must(bulkhead.New(bulkhead.Config{MaxPerKey: 10, Key: func(*http.Request) string { return "/reports" }}))
		ordinary, _, most := crowd{0, 4 * ms, time.Hour}.run(b, throughHandler)
		Equal(t, "part served, and most at once", [2]float64{ordinary, float64(most)}, [2]float64{1, 10})
	})
}

func TestHandlerSaysWhoARequestIsFor(t *testing.T) {
	for want, key := range map[string]keyfunc.Func{"198.51.100.7": nil, "acme": keyfunc.Header("Tenant")} {
		if key != nil {
			want = key(Request("GET /", "Tenant", want))
		}
		h := Must(bulkhead.New(bulkhead.Config{Key: key})).Handler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			Equal(t, "client", client.From(r.Context()), want)
		}))
		for range 500 {
			Serve(h, from(7, Request("GET /", "Tenant", "acme")))
		}
	}
}

func TestQuietHandlerAllocatesNothingAndCountsEverything(t *testing.T) {
	b := Must(bulkhead.New(bulkhead.Config{}))
	h, w, r := b.Handler(OK), httptest.NewRecorder(), Request("GET /")
	Equal(t, "allocations", testing.AllocsPerRun(99, func() { h.ServeHTTP(w, r) }), 0)
	b = Must(bulkhead.New(bulkhead.Config{}))
	Equal(t, "error", b.Resize(bulkhead.Size{MaxConcurrent: 8}), nil)
	Parallel(4, func(int) {
		for range 5000 {
			Must(b.Acquire(t.Context(), "")).Release()
		}
	})
	Equal(t, "admitted", b.Stats().Admitted, 20_000)
	Equal(t, "places", len(fill(b, "")), 8)
}

func TestLongKeysAreNotKept(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	b, before := Must(bulkhead.New(bulkhead.Config{MaxPerKey: 5})), heap()
	for i := range 5000 {
		key := strconv.Itoa(i) + strings.Repeat("x", 10_000)
		Must(b.Acquire(scupper.WithClient(t.Context(), key[:9000]), key)).Release()
	}
	if grown := heap() - before; grown > 4<<20 {
		t.Errorf("the heap grew by %d bytes", grown)
	}
	idle(t, b)
}

func TestHogOnOneReplicaLeavesPlacesForClientsOfAnother(t *testing.T) {
	for name, test := range map[string]struct {
		crowd
		settled time.Duration // how long the hog's replica may take to hear of the others and act
	}{
		"it comes later":             {crowd{2 * time.Second, 4 * ms, time.Hour}, 0},
		"it comes first and is slow": {crowd{0, 4 * ms, 600 * ms}, 2 * time.Second},
		"it comes first and hangs":   {crowd{0, 4 * ms, time.Hour}, 3200 * ms},
	} {
		synctest.Test(t, func(t *testing.T) {
			a, b, _ := pair(bulkhead.Config{FleetMax: 40, LeaseTTL: 9 * time.Second})
			settled := time.Now().Add(test.settled)
			ordinary, _, most := test.run(nil, func(ctx context.Context, _ *bulkhead.Bulkhead, party int, work func(context.Context) error) bool {
				early := time.Now().Before(settled)
				return throughHandler(ctx, [...]*bulkhead.Bulkhead{a, b}[min(party, 1)], party, work) || early
			})
			if ordinary < 0.99 || most > 40 {
				t.Errorf("%s: %.3f of ordinary calls were served, and %d ran at once", name, ordinary, most)
			}
		})
	}
}

func TestLoneClientHasTheWholeFleet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b, _ := pair(bulkhead.Config{FleetMax: 20})
		for i := range 30 {
			go throughHandler(t.Context(), [...]*bulkhead.Bulkhead{a, b}[i%2], 0, lasting(time.Hour))
			time.Sleep(time.Second)
		}
		Equal(t, "in flight", a.Stats().InFlight+b.Stats().InFlight, 20)
		Equal(t, "recalled", a.Stats().Recalled+b.Stats().Recalled, 0)
	})
}
