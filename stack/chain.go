package stack

import (
	"context"
	"net/http"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/bulkhead"
	"github.com/scupper-go/scupper/degrade"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/memo"
	"github.com/scupper-go/scupper/stack/policy"
)

// chain says which guards a route has. Routes that are alike in this share one handler.
type chain struct {
	priority                           scupper.Priority
	stream, timed, login, sharedCopies bool
	bulkhead                           *bulkhead.Bulkhead
}

// maxLayers is more than any chain has.
const maxLayers = 32

// link gives each route of u its handler.
func (s *Stack) link(u *setup, next http.Handler) {
	made := map[chain]http.Handler{}
	handler := func(c chain) http.Handler {
		if made[c] == nil {
			made[c] = s.measured(scupper.Chain(s.layers(u, c)...)(next))
		}
		return made[c]
	}
	for _, e := range u.all {
		c := chain{priority: e.Priority, stream: e.Stream, timed: e.Timeout > 0, sharedCopies: e.Stale == policy.StaleShared, bulkhead: e.bulkhead}
		e.handler = e.user.watch(handler(c))
		if u.policy.Login != nil {
			c.login = true
			e.loginHandler = handler(c)
		}
	}
	u.probes = s.measured(s.drainer.Handler(u.priorities.Handler(s.shedder.Handler(next))))
}

func (s *Stack) measured(next http.Handler) http.Handler {
	if s.config.Metrics == nil {
		return next
	}
	return s.config.Metrics.Handler(next)
}

// layers returns a chain's middleware, outermost first.
func (s *Stack) layers(u *setup, c chain) (layers []middleware) {
	add := func(used bool, layer middleware) {
		if used {
			layers = append(layers, layer)
		}
	}
	add(c.stream, s.markStream)
	add(true, s.drainer.Handler)
	add(c.priority != scupper.PriorityNormal, deriving(func(ctx context.Context) context.Context { return scupper.WithPriority(ctx, c.priority) }))
	add(true, u.priorities.Handler)
	add(c.timed, s.deadlines.Handler)
	add(true, s.shedder.Handler)
	add(u.limits, s.limiter.Handler)
	add(c.login, deriving(func(ctx context.Context) context.Context { return context.WithValue(ctx, loginKey{}, true) }))
	if u.copies || s.config.MaxAuto != degrade.LevelNormal {
		add(true, s.ladder.Handler)
	} else {
		add(true, s.ladderWhileDegraded)
	}
	add(c.login, s.logins.Handler)
	add(c.sharedCopies, s.keepShared)
	add(c.bulkhead != nil, c.bulkhead.Handler)
	return layers
}

// deriving returns a middleware that serves requests under a derived context.
func deriving(derive func(context.Context) context.Context) middleware {
	return func(next http.Handler) http.Handler {
		return memo.Beside(next).Handler(func(w http.ResponseWriter, r *http.Request) { guard.ServeWith(derive(r.Context()), next, w, r) })
	}
}

// ladderWhileDegraded is the ladder for a service that keeps no copies and has no signals.
// Requests pass through it only once an operator has raised the level.
func (s *Stack) ladderWhileDegraded(next http.Handler) http.Handler {
	degraded := s.ladder.Handler(next)
	return memo.Beside(degraded).Handler(func(w http.ResponseWriter, r *http.Request) {
		if s.ladder.Level() == degrade.LevelNormal {
			next.ServeHTTP(w, r)
		} else {
			degraded.ServeHTTP(w, r)
		}
	})
}

type (
	loginKey  struct{}
	streamKey struct{}
)

// isLogin reports whether r is for the login route, which stays open while the service is read-only.
func isLogin(r *http.Request) bool { return r.Context().Value(loginKey{}) != nil }

func (s *Stack) isStream(r *http.Request) bool {
	return s.hasStreams.Load() && r.Context().Value(streamKey{}) != nil
}

// markStream tells the drainer, the shedder and the server that requests are long-lived.
func (s *Stack) markStream(next http.Handler) http.Handler {
	s.hasStreams.Store(true)
	return memo.Beside(next).Handler(func(w http.ResponseWriter, r *http.Request) {
		scupper.RecordOf(w).MarkStream()
		_ = http.NewResponseController(w).SetWriteDeadline(time.Time{}) // a writer with no deadline has none to lift
		guard.ServeWith(context.WithValue(r.Context(), streamKey{}, true), next, w, r)
	})
}
