package degrade_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/degrade"
	"github.com/scupper-go/scupper/internal/redistest"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/store"
	"github.com/scupper-go/scupper/store/redisstore"
)

var sayLevel = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	_, _ = io.WriteString(w, degrade.LevelFrom(r.Context()).String())
})

func TestReducedAndReadOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		events := new(Events)
		l := Must(degrade.New(degrade.Config{Options: scupper.Options{Observer: events}, Critical: func(r *http.Request) bool { return r.URL.Path != "/orders" }}))
		h := l.Handler(l.Shared().Handler(l.Reduce(new(origin), sayLevel)))
		for level, want := range []string{"v1", "v2", "reduced", "read_only"} {
			Equal(t, "error", l.SetLevelFor(t.Context(), degrade.Level(level), 20*time.Second), nil)
			gets(t, h, want, "GET /"+want)
		}
		Equal(t, "responses kept", l.Stats().Entries, 2)
		for _, line := range []string{"POST /login", "PUT /level", "OPTIONS /orders"} {
			gets(t, h, "read_only", line)
		}
		w := Serve(h, Request("POST /orders"))
		Equal(t, "status", w.Code, 503)
		Equal(t, "Retry-After", w.Header().Get("Retry-After"), "20")
		Equal(t, "a critical write", Serve(h, Request("POST /orders").WithContext(scupper.WithPriority(t.Context(), scupper.PriorityCritical))).Code, 200)

		l.SetShadow(true)
		gets(t, h, "v3", "POST /orders")
		gets(t, h, "v4", "GET /v1")
		stats := l.Stats()
		Equal(t, "level and counts", [3]uint64{uint64(stats.Level), stats.Refused, stats.ShadowRefused}, [3]uint64{3, 1, 1})
		time.Sleep(20 * time.Second)
		Equal(t, "level once it has expired", l.Level(), degrade.LevelNormal)
		Equal(t, "states", events.States(), "stale reduced read_only normal")
	})
}

func TestManualOverridesSourceOverridesSignals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		flagged := false
		l := Must(degrade.New(degrade.Config{
			Source:  func() (degrade.Level, bool) { return degrade.LevelReduced, flagged },
			Signals: []degrade.Signal{degrade.When(func() bool { return true }, 0)},
		}))
		is := func(want degrade.Level) {
			t.Helper()
			for range 30 {
				time.Sleep(time.Second)
				l.Level()
			}
			Equal(t, "level", l.Level(), want)
		}
		is(degrade.LevelStale)
		flagged = true
		is(degrade.LevelReduced)
		Equal(t, "error", l.SetLevel(t.Context(), degrade.LevelNormal), nil)
		is(degrade.LevelNormal)
		Equal(t, "error", l.ClearLevel(t.Context()), nil)
		is(degrade.LevelReduced)
	})
}

// traffic sends requests at even intervals, for a time.
func traffic(h http.Handler, every, length time.Duration) {
	r := Request("GET /")
	for range length / every {
		go Serve(h, r)
		time.Sleep(every)
	}
	time.Sleep(time.Second)
}

func TestClimbsAndDescendsAStepAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		events := new(Events)
		l := Must(degrade.New(degrade.Config{Options: scupper.Options{Observer: events}, MaxAuto: degrade.LevelReduced, Signals: []degrade.Signal{degrade.ErrorRate(0.2, 30*time.Second)}}))
		cache := l.Shared()
		healthy, failing := l.Handler(cache.Handler(new(origin))), l.Handler(cache.Handler(&origin{status: 500}))
		traffic(healthy, time.Second/4, time.Minute)
		traffic(failing, time.Second/4, 15*time.Second)
		traffic(healthy, time.Second/4, time.Minute)
		Equal(t, "states after a short spell", events.States(), "")
		traffic(failing, time.Second/4, 45*time.Second)
		Equal(t, "states when stale responses hide the errors", events.States(), "stale")
		traffic(l.Handler(&origin{status: 500}), time.Second/4, 5*time.Minute)
		traffic(healthy, time.Second/4, 3*time.Minute)
		Equal(t, "states", events.States(), "stale reduced stale normal")
	})
}

func TestOwnReliefDoesNotMakeItFlap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		events := new(Events)
		l := Must(degrade.New(degrade.Config{Options: scupper.Options{Observer: events}, Signals: []degrade.Signal{degrade.Latency(0.99, 300*time.Millisecond, 30*time.Second)}}))
		overloaded := l.Handler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if degrade.LevelFrom(r.Context()) == degrade.LevelNormal {
				time.Sleep(900 * time.Millisecond)
			}
		}))
		traffic(overloaded, time.Second/5, 30*time.Minute)
		Equal(t, "states under a steady overload", events.States(), "stale normal stale")
		traffic(l.Handler(OK), time.Second, 2*time.Minute)
		Equal(t, "level once demand has fallen", l.Level(), degrade.LevelNormal)
	})
}

func TestLevelReachesEveryReplicaAndOutlivesRedis(t *testing.T) {
	server := redistest.Start(t)
	replica := func() *degrade.Ladder {
		shared := Must(redisstore.New(server.Client(), redisstore.Config{Timeout: 2 * time.Second, Logger: slog.New(slog.DiscardHandler)}))
		t.Cleanup(func() { _ = shared.Close() })
		return Must(degrade.New(degrade.Config{Name: "shop", Store: shared}))
	}
	reaches := func(l *degrade.Ladder, level degrade.Level) {
		t.Helper()
		Eventually(t, "the level is "+level.String(), func() bool { return l.Level() == level })
	}
	a, b := replica(), replica()
	Equal(t, "error", a.SetLevel(t.Context(), degrade.LevelReduced), nil)
	reaches(b, degrade.LevelReduced)

	server.Kill()
	ErrorNames(t, a.SetLevel(t.Context(), degrade.LevelReadOnly), "this process only")
	Equal(t, "levels in the outage", [2]degrade.Level{a.Level(), b.Level()}, [2]degrade.Level{degrade.LevelReadOnly, degrade.LevelReduced})
	server.Restart()
	reaches(replica(), degrade.LevelReduced)
	Eventually(t, "the level is cleared", func() bool { return b.ClearLevel(t.Context()) == nil })
	reaches(a, degrade.LevelNormal)
}

func TestLevelFromText(t *testing.T) {
	for text := range strings.SplitSeq("read_only|ReadOnly| read-only\n|READ ONLY|3|LevelReadOnly|\"read_only\"", "|") {
		var level degrade.Level
		Equal(t, "error", level.UnmarshalText([]byte(text)), nil)
		Equal(t, text, level, degrade.LevelReadOnly)
	}
	ErrorNames(t, new(degrade.Level).UnmarshalText([]byte("4")), "normal, stale")
}

func TestBadConfigNamesTheField(t *testing.T) {
	for field, config := range map[string]degrade.Config{
		"Name": {Store: Must(store.NewMemory(store.MemoryConfig{}))}, "MaxBytes": {MaxBytes: -1}, "MaxEntryBytes": {MaxBytes: 100, MaxEntryBytes: 50},
		"MaxAuto": {MaxAuto: 4}, "Refresh": {Refresh: -1}, "Signals[0] needs a function": {Signals: []degrade.Signal{degrade.Latency(99, time.Second, 0)}},
		"Signals[0] needs an objective": {Signals: []degrade.Signal{degrade.Latency(0.99, 0, 0)}},
	} {
		_, err := degrade.New(config)
		ErrorNames(t, err, "Config."+field)
	}
	ErrorNames(t, Must(degrade.New(degrade.Config{})).SetLevel(t.Context(), 7), "not a level")
}

// switches is a store whose snapshot is set by the test, and whose writes fail.
type switches struct{ snapshot store.Snapshot }

func (s *switches) Snapshot() store.Snapshot { return s.snapshot }

func (*switches) Put(context.Context, string, string, time.Duration) (store.Switch, error) {
	return store.Switch{}, errors.New("down")
}

func TestSupersededLocalLevelStaysGone(t *testing.T) {
	shared := new(switches)
	l := Must(degrade.New(degrade.Config{Name: "shop", Store: shared}))
	ErrorNames(t, l.SetLevel(t.Context(), degrade.LevelReadOnly), "this process only")
	shared.snapshot = store.Snapshot{"degrade:shop": {Value: "stale", Version: 1, Expires: time.Now().Add(time.Hour)}}
	Equal(t, "level", l.Level(), degrade.LevelStale)
	shared.snapshot = nil
	Equal(t, "level once the shared one has expired", l.Level(), degrade.LevelNormal)
}

func TestLevelIsNormalInShadowMode(t *testing.T) {
	l := Must(degrade.New(degrade.Config{Options: scupper.Options{Shadow: true}}))
	Equal(t, "error", l.SetLevel(t.Context(), degrade.LevelReduced), nil)
	Equal(t, "level", l.Level(), degrade.LevelNormal)
	Equal(t, "the level that it would be", l.Stats().Level, degrade.LevelReduced)
}

func TestRaisedLevelKeepsTheRoutePattern(t *testing.T) {
	l, mux, r := Must(degrade.New(degrade.Config{})), http.NewServeMux(), Request("GET /items/1")
	mux.Handle("GET /items/{id}", OK)
	Equal(t, "error", l.SetLevel(t.Context(), degrade.LevelStale), nil)
	Serve(l.Handler(mux), r)
	Equal(t, "pattern", r.Pattern, "GET /items/{id}")
}

func TestClientsThatLeaveCountOnlyIfAlreadySlow(t *testing.T) {
	for patience, want := range map[time.Duration]degrade.Level{time.Millisecond: degrade.LevelNormal, 2 * time.Second: degrade.LevelStale} {
		synctest.Test(t, func(t *testing.T) {
			l := Must(degrade.New(degrade.Config{Signals: []degrade.Signal{degrade.ErrorRate(0.2, 0), degrade.Latency(0.9, time.Second, 0)}}))
			h := l.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				<-r.Context().Done()
				w.WriteHeader(http.StatusBadGateway)
			}))
			for range 30 {
				ctx, cancel := context.WithCancel(t.Context())
				time.AfterFunc(patience, cancel)
				Serve(h, Request("GET /").WithContext(ctx))
				time.Sleep(time.Second)
			}
			Equal(t, "level", l.Level(), want)
		})
	}
}
