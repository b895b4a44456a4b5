package main

import (
	"fmt"
	"net/http"

	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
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
	case "scupper": // every client is on loopback, so headers stand for who it is
		shedder, err := shed.New(shed.Config{Key: keyfunc.Header("Client"), Priority: func(r *http.Request) scupper.Priority {
			if r.Header["Critical"] != nil {
				return scupper.PriorityCritical
			}
			return scupper.PriorityNormal
		}})
		if err != nil {
			return nil, err
		}
		return shedder.Handler(next), nil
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
