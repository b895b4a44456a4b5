package shed_test

import (
	"bufio"
	"context"
	"database/sql"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/shed"
)

const ms = time.Millisecond

// pooled is 10 connections of 20 ms each, so 500 requests a second.
func pooled() http.Handler {
	slots := make(chan struct{}, 10)
	return http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		slots <- struct{}{}
		time.Sleep(20 * ms)
		<-slots
	})
}

// stream sends a request at even intervals, and returns a function that waits and
// gives the percentage that got 200 within half a second, after the first second.
func stream(h http.Handler, every, length time.Duration, request func(n int) *http.Request) func() float64 {
	var sent, served atomic.Int64
	var running sync.WaitGroup
	running.Go(func() {
		for n := range int(length / every) {
			running.Go(func() {
				began := time.Now()
				status := Serve(h, request(n)).Code
				if time.Duration(n)*every < 1500*ms {
					return
				}
				if sent.Add(1); status == 200 && time.Since(began) < 500*ms {
					served.Add(1)
				}
			})
			time.Sleep(every)
		}
	})
	return func() float64 {
		running.Wait()
		return 100 * float64(served.Load()) / float64(sent.Load())
	}
}

func get(line string, headers ...string) func(int) *http.Request {
	r := Request(line, headers...)
	return func(int) *http.Request { return r.WithContext(context.Background()) }
}

func TestReleasingAnOldPermitAgainEndsNoOtherWork(t *testing.T) {
	s := Must(shed.New(shed.Config{MaxConcurrent: 5}))
	calm := Must(shed.New(shed.Config{}))
	for range 100 {
		old := Must(calm.Acquire(t.Context(), shed.Work{}))
		old.Release()
		running := Must(s.Acquire(t.Context(), shed.Work{}))
		old.Release()
		Equal(t, "in flight", s.Stats().InFlight, 1)
		running.Release()
	}
}

func TestZeroConfigShedsOnlyTheRoutesOfAFullPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		events, mux := new(Events), http.NewServeMux()
		mux.Handle("/api/v1/search/", pooled())
		mux.Handle("/api/v1/pages/", Sleeping(5*ms))
		s := Must(shed.New(shed.Config{Options: scupper.Options{Observer: events}}))
		h := s.Handler(mux)
		flood := stream(h, ms/2, 3*time.Second, func(n int) *http.Request { return Request("GET /api/v1/search/" + strconv.Itoa(n)) })
		pages := stream(h, 10*ms, 3*time.Second, get("GET /api/v1/pages/7"))

		time.Sleep(2500 * ms)
		stats := s.Stats()
		if !stats.Overloaded || stats.Limit < 10 || stats.Limit > 20 || stats.Pressure < 0.65 || stats.Pressure > 0.75 || stats.Goodput < 560 {
			t.Errorf("stats in the flood = %+v", stats)
		}
		Equal(t, "pages served", pages(), 100)
		if served := flood(); served < 24 || served > 26 {
			t.Errorf("%v%% of a flood at four times capacity was served", served)
		}
		time.Sleep(time.Second)
		stats = s.Stats()
		Equal(t, "in flight and waiting", stats.InFlight+stats.Waiting, 0)
		Equal(t, "decisions", stats.Admitted+stats.Refused-stats.Recalled, 6300)
		Equal(t, "refusals reported", uint64(len(events.Of(scupper.EventRefused))), stats.Refused)
		Equal(t, "states", events.States(), "overloaded normal")
	})
}

func TestTheRightRequestsGetThroughAFlood(t *testing.T) {
	for name, test := range map[string]struct{ good, flood []string }{
		"priority":        {[]string{"Rank", "high"}, []string{"Priority", "u=0"}},
		"over background": {nil, []string{"Rank", "background"}},
		"our retries":     {nil, []string{"Retry-Attempt", "1"}},
		"Envoy's retries": {[]string{"X-Envoy-Attempt-Count", "1"}, []string{"X-Envoy-Attempt-Count", "2"}},
		"light client":    {[]string{"Client", "light", "Rank", "critical"}, []string{"Rank", "critical"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h := Must(shed.New(shed.Config{Key: keyfunc.Header("Client"), Priority: func(r *http.Request) (p scupper.Priority) {
					_ = p.UnmarshalText([]byte(r.Header.Get("Rank")))
					return p
				}})).Handler(pooled())
				flood, good := stream(h, ms, 2*time.Second, get("GET /", test.flood...)), stream(h, 20*ms, 2*time.Second, get("GET /", test.good...))
				Equal(t, "served", good(), 100)
				Equal(t, "the flood was shed", flood() < 60, true)
			})
		})
	}
}

func TestPayingCustomersAreRankedAtTheDoor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := Must(shed.New(shed.Config{}))
		var authenticated atomic.Uint64
		h := s.Handler(s.Rank(func(r *http.Request) scupper.Priority {
			if authenticated.Add(1); r.Header.Get("Authorization") == "Bearer paid" {
				r.Header = nil // as authentication may leave it
				return scupper.PriorityHigh
			}
			return scupper.PriorityNormal
		})(pooled()))
		paying := stream(h, 20*ms, 2*time.Second, get("GET /", "Authorization", "Bearer paid"))
		flood := stream(h, ms, 2*time.Second, get("GET /", "Authorization", "Bearer forged"))
		Equal(t, "paying served", paying(), 100)
		Equal(t, "the flood was shed", flood() < 60, true)
		Equal(t, "admitted", s.Stats().Admitted, authenticated.Load())
	})
}

func TestCeilingIsNeverPassed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := Must(shed.New(shed.Config{MaxConcurrent: 10}))
		for range 9 {
			defer Must(s.Acquire(t.Context(), shed.Work{})).Release()
		}
		var entered atomic.Int64
		began := time.Now()
		Parallel(100, func(i int) {
			permit, err := s.Acquire(scupper.WithPriority(t.Context(), scupper.Priority(i%5-2)), shed.Work{})
			if err != nil {
				Equal(t, "reason", ReasonOf(err), scupper.ReasonOverloaded)
				Equal(t, "waited at most 250 ms", time.Since(began) <= 250*ms, true)
				return
			}
			entered.Add(1)
			time.Sleep(time.Second)
			permit.Release()
			permit.Release()
		})
		Equal(t, "entered", entered.Load(), 1)
		Equal(t, "in flight", s.Stats().InFlight, 9)
	})
}

func TestRefusalIsJitteredAndHealthProbesPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := Must(shed.New(shed.Config{MaxConcurrent: 1}))
		defer Must(s.Acquire(t.Context(), shed.Work{})).Release()
		h, waits := s.Handler(OK), map[string]bool{}
		for range 100 {
			w := Serve(h, Request("POST /healthz", "Upgrade", "websocket", "Accept", "text/event-stream"))
			Equal(t, "status", w.Code, 503)
			waits[w.Header().Get("Retry-After")] = true
			Equal(t, "health", Serve(h, Request("GET /healthz")).Code, 200)
		}
		Equal(t, "waits", fmt.Sprint(waits), "map[1:true 2:true 3:true]")
	})
}

func TestRefusalDoesNotWaitForAStalledUpload(t *testing.T) {
	s := Must(shed.New(shed.Config{MaxConcurrent: 1}))
	defer Must(s.Acquire(t.Context(), shed.Work{})).Release()
	server := httptest.NewServer(s.Handler(OK))
	defer server.Close()
	conn := Must(net.Dial("tcp", server.Listener.Addr().String()))
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
	Must(fmt.Fprint(conn, "POST / HTTP/1.1\r\nHost: test\r\nContent-Length: 100\r\n\r\nx"))
	Equal(t, "status", Must(http.ReadResponse(bufio.NewReader(conn), nil)).StatusCode, 503)
}

func TestWorkThatCannotBeOfUseNeverStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := Must(shed.New(shed.Config{MaxConcurrent: 1}))
		acquire := func(timeout time.Duration) error {
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			defer cancel()
			permit, err := s.Acquire(ctx, shed.Work{})
			if err == nil {
				time.Sleep(100 * ms)
			}
			permit.Release()
			return err
		}
		Equal(t, "already late", ReasonOf(acquire(0)), scupper.ReasonDeadline)
		for range 10 {
			Equal(t, "error", acquire(time.Second), nil)
		}
		Equal(t, "too little time", ReasonOf(acquire(90*ms)), scupper.ReasonDeadline)
		go func() { _ = acquire(time.Second) }()
		synctest.Wait()
		Equal(t, "too little time after waiting", ReasonOf(acquire(150*ms)), scupper.ReasonDeadline)

		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(ms, cancel)
		for range 2 {
			_, err := s.Acquire(ctx, shed.Work{})
			Equal(t, "a caller that left", err, context.Canceled)
		}
		time.Sleep(5 * time.Second)
		Equal(t, "once the estimate has lapsed", acquire(90*ms), nil)
	})
}

func TestLeavingAsAPlaceFreesLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := Must(shed.New(shed.Config{MaxConcurrent: 1}))
		for range 2000 {
			first := Must(s.Acquire(t.Context(), shed.Work{}))
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(ms, cancel)
			time.AfterFunc(ms, first.Release)
			second, _ := s.Acquire(ctx, shed.Work{})
			second.Release()
			synctest.Wait()
			cancel()
		}
		stats := s.Stats()
		Equal(t, "in flight and waiting", stats.InFlight+stats.Waiting, 0)
	})
}

func TestStreamsPanicsAndHooksKeepNoPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := Must(shed.New(shed.Config{
			MaxConcurrent: 1, Stream: func(r *http.Request) bool { return r.URL.Path == "/poll" },
			Key: keyfunc.Header("Client"), Options: scupper.Options{Observer: scupper.ObserverFunc(func(e scupper.Event) {
				if e.Key == "hook" {
					panic("hook")
				}
			})},
		}))
		h := s.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch r.URL.Path {
			case "/events":
				w.(http.Flusher).Flush()
			case "/marked":
				scupper.RecordOf(w).MarkStream()
			case "/panic":
				panic(http.ErrAbortHandler)
			}
			time.Sleep(time.Minute)
		}))
		func() {
			defer func() { Equal(t, "panicked", recover() != nil, true) }()
			Serve(h, Request("GET /panic"))
		}()
		Equal(t, "status after an observer's panic", Serve(h, Request("GET /", "Client", "hook")).Code, 200)
		Parallel(30, func(i int) {
			Equal(t, "status", Serve(h, Request("GET "+[]string{"/events", "/marked", "/poll"}[i%3])).Code, 200)
		})
		time.Sleep(time.Second)
		Equal(t, "in flight", s.Stats().InFlight, 0)
		Equal(t, "streams measured", s.Stats().Throughput, 0)
	})
}

func TestShadowModeReportsAndServesAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := Must(shed.New(shed.Config{Options: scupper.Options{Shadow: true}}))
		h := s.Handler(pooled())
		stream(h, 4*ms, time.Second, get("GET /"))()
		Equal(t, "shadow refusals at half of capacity", s.Stats().ShadowRefused, 0)
		stream(h, ms/2, time.Second, get("GET /"))()
		if stats := s.Stats(); stats.Refused != 0 || stats.ShadowRefused < 1000 {
			t.Errorf("stats = %+v", stats)
		}
	})
}

func TestSignalLowersTheCeilingUntilItClears(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pressed atomic.Bool
		pressed.Store(true)
		h := Must(shed.New(shed.Config{Signals: []shed.Signal{pressed.Load}})).Handler(Sleeping(50 * ms))
		if served := stream(h, 5*ms, 3*time.Second, get("GET /"))(); served < 5 || served > 20 {
			t.Errorf("%v%% served under the signal, want a trickle", served)
		}
		pressed.Store(false)
		Equal(t, "served afterwards", stream(h, 5*ms, 3*time.Second, get("GET /"))(), 100)
	})
}

func TestBuiltInSignals(t *testing.T) {
	stats := sql.DBStats{WaitCount: 1, WaitDuration: time.Hour}
	signal := shed.PoolWait(func() sql.DBStats { return stats }, 10*ms)
	for _, each := range []time.Duration{5 * ms, 20 * ms, 5 * ms} {
		stats.WaitCount, stats.WaitDuration = stats.WaitCount+4, stats.WaitDuration+4*each
		Equal(t, "pool signal", signal(), each > 10*ms)
	}
	Equal(t, "with no waits", signal(), false)

	runtime.GC()
	Equal(t, "heap signal with no limit", shed.HeapNearLimit(1e-15)(), false)
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(1 << 40))
	Equal(t, "far from the limit", shed.HeapNearLimit(0.85)(), false)
	Equal(t, "over the share", shed.HeapNearLimit(1e-9)(), true)
}

// With one core and handlers that never yield, nothing is ever in flight but one
// request. Only the probe can see the queue.
func TestQueueInTheSchedulerIsSeen(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	s := Must(shed.New(shed.Config{}))
	h := s.Handler(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		for began := time.Now(); time.Since(began) < 2*ms; {
			continue
		}
	}))
	r := get("GET /")
	Parallel(2000, func(int) { Serve(h, r(0)) })
	if stats := s.Stats(); stats.Refused < 1000 || stats.Admitted == 0 {
		t.Errorf("stats = %+v, want most of four seconds' work refused", stats)
	}
}

func TestIdleShedderOwnsNoGoroutine(t *testing.T) {
	Serve(Must(shed.New(shed.Config{})).Handler(OK), Request("GET /"))
	Eventually(t, "no goroutine is in the shedder", func() bool {
		stacks := make([]byte, 1<<20)
		return !strings.Contains(string(stacks[:runtime.Stack(stacks, true)]), "shed.(*Shedder)")
	})
}

func TestShedderMadeOutsideABubbleWorksInside(t *testing.T) {
	s := Must(shed.New(shed.Config{MaxConcurrent: 1}))
	for range 20 {
		Serve(s.Handler(OK), Request("GET /"))
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			defer Must(s.Acquire(ctx, shed.Work{})).Release()
			_, err := s.Acquire(ctx, shed.Work{})
			Equal(t, "reason", ReasonOf(err), scupper.ReasonOverloaded)
		})
	}
}

func TestFloodIsControlledUnderAShortBudget(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(16)) // the room must not grow with the cores
	synctest.Test(t, func(t *testing.T) {
		slots := make(chan struct{}, 10)
		deadlines := Must(shed.NewDeadlines(shed.DeadlinesConfig{Default: 80 * ms}))
		h := scupper.Chain(deadlines.Handler, Must(shed.New(shed.Config{})).Handler)(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			select {
			case slots <- struct{}{}:
				time.Sleep(20 * ms)
				<-slots
			case <-r.Context().Done():
			}
		}))
		if served := stream(h, ms/2, 4*time.Second, get("GET /"))(); served < 20 {
			t.Errorf("%v%% of a flood at four times capacity was served", served)
		}
	})
}

func TestUploadsLeaveNoTemporaryFiles(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	server := httptest.NewServer(Must(shed.NewDeadlines(shed.DeadlinesConfig{Default: time.Hour})).Handler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		Equal(t, "error", r.ParseMultipartForm(1), nil)
		Equal(t, "files while serving", len(Must(os.ReadDir(dir))), 1)
	})))
	Must(server.Client().Post(server.URL, "multipart/form-data; boundary=b", strings.NewReader("--b\r\nContent-Disposition: form-data; name=f; filename=f\r\n\r\ndata\r\n--b--\r\n")))
	server.Close()
	Equal(t, "files afterwards", len(Must(os.ReadDir(dir))), 0)
}

func TestBadConfigNamesTheField(t *testing.T) {
	_, err := shed.New(shed.Config{MaxConcurrent: -1})
	ErrorNames(t, err, "Config.MaxConcurrent")
	_, err = shed.New(shed.Config{Signals: []shed.Signal{nil}})
	ErrorNames(t, err, "Config.Signals[0]")
	_, err = shed.NewDrainer(shed.DrainerConfig{Delay: -1})
	ErrorNames(t, err, "DrainerConfig.Delay")
	for field, config := range map[string]shed.DeadlinesConfig{
		"Name":          {Name: "\n"},
		"Default":       {Default: 5},
		"Routes needs":  {Routes: map[string]time.Duration{"/": ms}},
		`Routes["/"]`:   {Routes: map[string]time.Duration{"/": 0}, Route: keyfunc.Route(nil)},
		`Routes["pay"]`: {Routes: map[string]time.Duration{"pay": ms}, Route: keyfunc.Route(nil)},
	} {
		_, err := shed.NewDeadlines(config)
		ErrorNames(t, err, "DeadlinesConfig."+field)
	}
}

func TestAFloodIsHeldBackFromItsStartAndAfterAStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slots, began := make(chan struct{}, 5), time.Now()
		var mu sync.Mutex
		inFlight, most := 0, map[bool]int{} // by whether the stall is over
		count := func(n int) {
			mu.Lock()
			defer mu.Unlock()
			inFlight += n
			after := time.Since(began) > 6*time.Second
			most[after] = max(most[after], inFlight)
		}
		deadlines := Must(shed.NewDeadlines(shed.DeadlinesConfig{Default: time.Second}))
		h := scupper.Chain(deadlines.Handler, Must(shed.New(shed.Config{})).Handler)(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			count(1)
			defer count(-1)
			select {
			case slots <- struct{}{}:
				defer func() { <-slots }()
			case <-r.Context().Done():
			}
			takes := 40 * ms
			if now := time.Since(began); now > 4*time.Second {
				takes += max(0, 6*time.Second-now)
			}
			select {
			case <-time.After(takes):
			case <-r.Context().Done():
			}
		}))
		stream(h, 800*time.Microsecond, 8*time.Second, get("GET /"))()
		if most[false] > 200 || most[true] > 30 {
			t.Errorf("%d requests got in at the start, and %d after the stall", most[false], most[true])
		}
	})
}
