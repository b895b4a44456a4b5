package stack

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/memo"
	"github.com/scupper-go/scupper/internal/record"
	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/stack/policy"
)

// expectation is that a handler leads to one of the stack's middlewares, which only its requests
// can show. A success without that is reported, until some request gets there. Nil expects nothing.
type expectation struct {
	stack   *Stack
	name    string // of the problem on the console
	problem error

	mu                sync.Mutex // held while the console is told
	settled, reported atomic.Bool
}

// settle ends the expectation, and withdraws its report. It returns true the first time.
func (e *expectation) settle() bool {
	if e == nil || e.settled.Load() {
		return false
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	first := !e.settled.Swap(true)
	if first && e.reported.Load() {
		e.stack.console.SetProblem(e.name, nil)
	}
	return first
}

func (e *expectation) report() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.settled.Load() || e.reported.Load() {
		return
	}
	e.reported.Store(true)
	e.stack.logger.Error("scupper: requests are not guarded as configured", "error", e.problem)
	e.stack.console.SetProblem(e.name, e.problem)
}

// watch returns next, with its answers checked until the expectation is settled or reported.
func (e *expectation) watch(next http.Handler) http.Handler {
	if e == nil {
		return next
	}
	return memo.Beside(next).Handler(func(w http.ResponseWriter, r *http.Request) {
		if e.settled.Load() || e.reported.Load() || r.Method == http.MethodOptions || guard.HealthPath(r) {
			next.ServeHTTP(w, r)
			return
		}
		w, rec := record.Track(w)
		rec.Facts().Expect(w, r)
		next.ServeHTTP(w, r)
		gaveUp, cached := rec.Status() == 0 && r.Context().Err() != nil, w.Header()["Age"] != nil
		if rec.Status() < http.StatusMultipleChoices && !gaveUp && !cached {
			e.report()
		}
	})
}

// expectUser returns nil unless a route has a setting of its own that needs [Stack.User]. One that
// it inherits does not count, since most services have routes that are open to all.
func (s *Stack) expectUser(pattern string, route policy.Route) *expectation {
	setting := `"stale: user"`
	if route.UserLimit != (ratelimit.Limit{}) && route.UserLimit != ratelimit.Unlimited {
		setting = "user_limit"
	} else if route.Stale != policy.StaleUser {
		return nil
	}
	return &expectation{
		stack: s, name: s.name("user " + pattern),
		problem: fmt.Errorf("%s on %q has no effect, because the route does not pass through Stack.User", setting, pattern),
	}
}

var errUnguarded = errors.New("a handler given to Serve answers without the guards; it must lead to what Wrap returned, or have a Stack of its own")

type serverKey struct{}

// expectGuards watches a server's handler, which should be middleware around the guards.
func (s *Stack) expectGuards(outer http.Handler) http.Handler {
	e := &expectation{stack: s, name: s.name(fmt.Sprint("server ", s.servers.Add(1))), problem: errUnguarded}
	s.unconfirmed.Add(1)
	watched := e.watch(outer)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if e.settled.Load() {
			outer.ServeHTTP(w, r)
		} else {
			guard.ServeWith(context.WithValue(r.Context(), serverKey{}, e), watched, w, r)
		}
	})
}

// confirmServer notes that r has reached the guards.
func (s *Stack) confirmServer(r *http.Request) {
	if e, _ := r.Context().Value(serverKey{}).(*expectation); e != nil && e.stack == s && e.settle() {
		s.unconfirmed.Add(-1)
	}
}
