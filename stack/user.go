package stack

import (
	"context"
	"net/http"
	"strings"
	"sync"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/stack/policy"
)

// User returns a middleware to go after authentication. Its function names the verified
// user of a request, and their plan, which may be empty. A request with no user passes
// untouched.
//
// The middleware applies the policy's limits by user and plan, ranks the request by its
// plan, keeps the user's stale copies, and makes the user the client of the guards
// further in, as [scupper.WithClient] does. It may be used on any number of routes.
func (s *Stack) User(identify func(*http.Request) (user, plan string)) func(http.Handler) http.Handler {
	s.hasUsers.Store(true)
	return func(next http.Handler) http.Handler {
		guarded := scupper.Chain(
			optional(func(u *user) bool { return u.setup.ranks }, s.rank),
			optional(func(u *user) bool { return u.setup.userLimits }, func() middleware { return s.userLimiter.Handler }),
			optional(func(u *user) bool { return u.endpoint.Stale != policy.StaleOff }, func() middleware { return s.userCopies().Handler }),
		)(next)
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			name, plan := identify(r)
			if u := s.current.Load(); u.expectsUsers && name == "" {
				u.find(s.routeFor(w, r), r.Method).user.settle()
			}
			if name == "" || name == userOf(r).name { // a user who passes twice is charged once
				next.ServeHTTP(w, r)
				return
			}
			guard.ServeWith(s.newUser(name, plan, w, r), guarded, w, r)
		})
	}
}

// user is the context of a request whose user is known.
type user struct {
	context.Context
	name, plan, route string
	setup             *setup
	endpoint          *endpoint
}

func (s *Stack) newUser(name, plan string, w http.ResponseWriter, r *http.Request) *user {
	u := &user{
		Context: scupper.WithClient(r.Context(), name), name: name, plan: strings.ToLower(strings.TrimSpace(plan)),
		route: s.routeFor(w, r), setup: s.current.Load(),
	}
	u.endpoint = u.setup.find(u.route, r.Method).endpoint
	u.endpoint.user.settle()
	return u
}

func (s *Stack) routeFor(w http.ResponseWriter, r *http.Request) string {
	if route := scupper.RecordOf(w).Route(); route != "" {
		return route
	}
	return s.route(r) // the middleware is outside Wrap, or a writer hides the record
}

type userKey struct{}

func (u *user) Value(key any) any {
	if key == (userKey{}) {
		return u
	}
	return u.Context.Value(key)
}

var nobody user

func userOf(r *http.Request) *user {
	if u, ok := r.Context().Value(userKey{}).(*user); ok {
		return u
	}
	return &nobody
}

func userName(r *http.Request) string { return userOf(r).name }

func userRoute(r *http.Request) string { return userOf(r).route }

func userPriority(r *http.Request) scupper.Priority {
	u := userOf(r)
	return u.setup.resolved.Plans[u.plan].Priority
}

// optional returns a middleware that applies another only to the users who need it, and makes
// that one when the first of them comes.
func optional(needs func(*user) bool, layer func() middleware) middleware {
	return func(next http.Handler) http.Handler {
		guarded := sync.OnceValue(func() http.Handler { return layer()(next) })
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if needs(userOf(r)) {
				guarded().ServeHTTP(w, r)
			} else {
				next.ServeHTTP(w, r)
			}
		})
	}
}
