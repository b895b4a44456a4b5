package stack_test

import (
	"context"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-chi/chi/v5"

	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/stack"
)

// listen serves handler until the test ends, and returns its address.
func (a *app) listen(handler http.Handler) string {
	l, done := Must(net.Listen("tcp", "127.0.0.1:0")), make(chan error, 1)
	go func() { done <- a.Serve(a.t.Context(), &http.Server{Handler: handler}, l) }()
	a.t.Cleanup(func() { Equal(a.t, "the result of Serve", <-done, nil) })
	return l.Addr().String()
}

func TestServeLeavesNoSecondHandlerSilentlyUnguarded(t *testing.T) {
	a := newApp(t, "", stack.Config{DrainDelay: time.Millisecond})
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for _, router := range []http.Handler{http.NewServeMux(), chi.NewRouter(), nil} {
		ErrorNames(t, a.ListenAndServe(ended, "127.0.0.1:0", router), "another handler")
	}
	get := func(handler http.Handler) { _ = Must(http.Get("http://" + a.listen(handler) + "/a")).Body.Close() }
	get(http.MaxBytesHandler(a.handler, 1))
	Equal(t, "middleware is reported", strings.Contains(a.state(), "without the guards"), false)
	get(OK)
	Equal(t, "on the console", strings.Contains(a.state(), "without the guards"), true)
	Equal(t, "in the log", strings.Count(a.log.String(), "without the guards"), 1)
}

func TestARouteThatNeedsUserAndLacksItIsReported(t *testing.T) {
	for _, setting := range []string{"{user_limit: 9/s}", "{stale: user}"} {
		a := newApp(t, "{user_limit: 9/s, routes: {GET /my/a: "+setting+", GET /my/unnamed: "+setting+"}}", stack.Config{})
		a.answers("200", "GET /a")
		a.answers("200", "GET /my/a", "X-Who", " nobody")
		a.answers("200", "GET /my/a", "X-Who", "ann")
		a.answers("401", "GET /my/unnamed")
		Equal(t, "reported too soon", strings.Contains(a.state(), "Stack.User"), false)
		a.answers("200 200", "GET /my/unnamed", "X-Who", "ann")
		Equal(t, "on the console", strings.Contains(a.state(), `/my/unnamed\" has no effect`), true)
		Equal(t, "in the log", strings.Count(a.log.String(), "Stack.User"), 1)
		a.set("{}")
		Equal(t, "shown once the setting has gone", strings.Contains(a.state(), "Stack.User"), false)
	}
}
