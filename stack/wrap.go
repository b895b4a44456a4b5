package stack

import (
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/memo"
	"github.com/scupper-go/scupper/internal/record"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/stack/policy"
)

// Wrap returns next behind the guards. Call it once the routes are in, and after
// [Stack.User]: it fails if the policy names a route that the router lacks, or needs users
// and nothing names them.
//
// A stack guards one handler. Given the same one again, or its own result, Wrap returns
// what it did before.
func (s *Stack) Wrap(next http.Handler) (http.Handler, error) {
	if next == nil {
		next = http.DefaultServeMux
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if f := s.front; f != nil {
		if reflect.ValueOf(next).Comparable() && (next == f || next == f.given) {
			return f, nil
		}
		return nil, errWrapped
	}
	f := s.newFront(next)
	if err := s.apply(s.policy(), f); err != nil {
		return nil, fmt.Errorf("stack: %w", err)
	}
	s.front = f
	return f, nil
}

var errWrapped = errors.New("stack: this Stack guards another handler already; put all the routes on one router, or give this one a Stack of its own")

// front is the outermost handler. It finds a request's route, and passes the request to
// that route's guards.
type front struct {
	stack  *Stack
	given  http.Handler
	next   http.Handler // given, as the end of the run in which all the guards share a memo
	router keyfunc.Func // nil if none is known
	route  *memo.Func
	stage  memo.Stage
	probes guard.Probes
}

func (s *Stack) newFront(next http.Handler) *front {
	f := &front{stack: s, given: next, next: memo.Beside(next).Handler(next.ServeHTTP), router: s.config.Route, route: memo.NewFunc(s.route)}
	if s.config.RoutesFromPolicy {
		f.router = s.routeInPolicy
	} else if f.router == nil {
		f.router = routerOf(next)
	}
	// The front must stand further out than any route's first guard.
	for h, depth := f.next, 0; depth <= maxLayers; depth++ {
		f.stage = memo.Before(h)
		h = f.stage.Handler(nil)
	}
	return f
}

// routerOf returns the route function of a handler that has one of its own, or nil.
func routerOf(h http.Handler) keyfunc.Func {
	switch h := h.(type) {
	case *http.ServeMux:
		return keyfunc.Route(h)
	case interface{ RoutePattern(*http.Request) string }: // an adapter's
		return h.RoutePattern
	}
	return nil
}

// probeBurst is how many health probes from one sort of sender may pass the limits at once.
const probeBurst = 100

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if f.stack.unconfirmed.Load() > 0 {
		f.stack.confirmServer(r)
	}
	w, rec, loan := record.Borrow(w)
	pattern := f.stage.Open(rec.Memo()).Get(f.route, r)
	rec.Facts().Route = pattern
	f.handlerFor(pattern, r).ServeHTTP(w, r)
	loan.Return()
}

func (f *front) handlerFor(pattern string, r *http.Request) http.Handler {
	u := f.stack.current.Load()
	chosen := u.find(pattern, r.Method)
	mayLogIn := chosen.login && r.Method == http.MethodPost // whatever content type it claims
	if guard.HealthPath(r) && !mayLogIn && !chosen.limitsPath(r.URL.Path) && f.probes.Allow(r, probeBurst) {
		return u.probes
	}
	if chosen.login && !asksForForm(u.policy.Login, r) {
		return chosen.loginHandler
	}
	return chosen.handler
}

// asksForForm reports whether r only asks to see the login page, whose 200 may be the status of a failure too.
func asksForForm(login *policy.Login, r *http.Request) bool {
	isRead := r.Method == http.MethodGet || r.Method == http.MethodHead
	return isRead && r.ContentLength == 0 && r.Header["Authorization"] == nil &&
		slices.Contains(login.Failures, http.StatusOK) && !r.URL.Query().Has(strings.TrimSpace(login.Account))
}

// routeOf returns r's route, or "" if no router is known. It does not list the routes for a
// guard that asks, because the stack has checked them all before any guard sees them.
func (s *Stack) routeOf(r *http.Request) string {
	router := s.current.Load().router
	if _, asked := r.Context().(interface{ ListRoutes([]string) }); asked || router == nil {
		return ""
	}
	return router(r)
}
