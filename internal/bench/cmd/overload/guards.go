package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/failsafe-go/failsafe-go/priority"
	"github.com/go-chi/chi/v5/middleware"
	aegis "github.com/go-kratos/aegis/ratelimit"
	"github.com/go-kratos/aegis/ratelimit/bbr"
	"github.com/platinummonkey/go-concurrency-limits/core"
	"github.com/platinummonkey/go-concurrency-limits/limit"
	"github.com/platinummonkey/go-concurrency-limits/limiter"
	"github.com/platinummonkey/go-concurrency-limits/strategy"
	gozero "github.com/zeromicro/go-zero/core/load"
	"github.com/zeromicro/go-zero/core/logx"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/shed"
	"github.com/scupper-go/scupper/store"
)

func init() { logx.Disable() } // importing go-zero starts a goroutine that logs

var allPeers = []string{"none", "failsafe-go", "concurrency-limits", "aegis", "go-zero"}

// guarded puts next behind a shedder with its default settings. aegis and go-zero
// act at 80% and 90% of the machine's CPU, so those are halved for a server that has
// one core of two.
func guarded(name string, next http.Handler) (http.Handler, error) {
	switch name {
	case "none":
		return next, nil
	case "scupper":
		return shedding(nil, next)
	case "scupper-restarts":
		return restarting(next)
	case "chi-throttle":
		return middleware.ThrottleBacklog(8, 100, time.Second)(next), nil
	case "failsafe-go-usage":
		return fairByUsage(next), nil
	case "failsafe-go":
		return failsafehttp.NewHandler(next, adaptivelimiter.NewWithDefaults[*http.Response]()), nil
	case "concurrency-limits":
		l, err := limiter.NewDefaultLimiterWithDefaults("bench", strategy.NewSimpleStrategy(20), limit.NoopLimitLogger{}, core.EmptyMetricRegistryInstance)
		return admitting(next, func(r *http.Request) func() {
			if token, ok := l.Acquire(r.Context()); ok {
				return token.OnSuccess
			}
			return nil
		}), err
	case "aegis":
		l := bbr.NewLimiter(bbr.WithCPUThreshold(400))
		return admitting(next, func(*http.Request) func() {
			if done, err := l.Allow(); err == nil {
				return func() { done(aegis.DoneInfo{}) }
			}
			return nil
		}), nil
	case "go-zero":
		l := gozero.NewAdaptiveShedder(gozero.WithCpuThreshold(450))
		return admitting(next, func(*http.Request) func() {
			if promise, err := l.Allow(); err == nil {
				return promise.Pass
			}
			return nil
		}), nil
	}
	return nil, fmt.Errorf("no guard is named %q", name)
}

// shedding puts next behind scupper. Every client is on loopback, so headers stand for who it is.
func shedding(shared store.Rosters, next http.Handler) (http.Handler, error) {
	shedder, err := shed.New(shed.Config{Name: "bench", Store: shared, Key: keyfunc.Header("Client"), Priority: func(r *http.Request) scupper.Priority {
		if r.Header["Critical"] != nil {
			return scupper.PriorityCritical
		}
		return scupper.PriorityNormal
	}})
	if err != nil {
		return nil, err
	}
	return shedder.Handler(next), nil
}

// restarting replaces its shedder at restartTime with a new one, which has only the store to go by.
func restarting(next http.Handler) (http.Handler, error) {
	shared, err := store.NewMemory(store.MemoryConfig{})
	if err != nil {
		return nil, err
	}
	first, err := shedding(shared, next)
	var current atomic.Pointer[http.Handler]
	current.Store(&first)
	time.AfterFunc(restartTime, func() {
		second, err := shedding(shared, next)
		if err != nil {
			log.Fatal(err)
		}
		current.Store(&second)
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*current.Load()).ServeHTTP(w, r) }), err
}

// fairByUsage is failsafe-go's prioritised limiter, which refuses first the clients that have used most time.
func fairByUsage(next http.Handler) http.Handler {
	prioritizer := adaptivelimiter.NewPrioritizerBuilder().WithUsageTracker(priority.NewUsageTracker(10*time.Second, 100_000)).Build()
	prioritizer.ScheduleCalibrations(context.Background(), 100*time.Millisecond)
	l := adaptivelimiter.NewBuilder[struct{}]().WithQueueing(2, 3).BuildPrioritized(prioritizer)
	return admitting(next, func(r *http.Request) func() {
		permit, err := l.AcquirePermitWithPriority(priority.ContextWithUser(r.Context(), r.Header.Get("Client")), priority.Medium)
		if err != nil {
			return nil
		}
		return permit.Record
	})
}

// admitting is the middleware for a peer that has none. admit returns nil to refuse.
func admitting(next http.Handler, admit func(*http.Request) (done func())) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		done := admit(r)
		if done == nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		defer done()
		next.ServeHTTP(w, r)
	})
}
