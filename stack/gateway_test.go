package stack_test

import (
	"log/slog"
	"net/http"
	"testing"

	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/stack"
	"github.com/scupper-go/scupper/stack/policy"
)

func TestRoutesFromPolicyFollowAReload(t *testing.T) {
	limiting := func(pattern string) *policy.Policy {
		return Must(policy.Parse("test.yaml", []byte("clients: direct\nroutes:\n  "+pattern+": {limit: 1/h}")))
	}
	catchAll := http.NewServeMux()
	catchAll.Handle("/", OK)
	for _, next := range []http.Handler{OK, catchAll} {
		guards := Must(stack.New(stack.Config{RoutesFromPolicy: true, Policy: limiting("GET /users/{id}"), Logger: slog.New(slog.DiscardHandler)}))
		handler := Must(guards.Wrap(next))
		twice := func(line string) [2]int {
			return [2]int{Serve(handler, Request(line)).Code, Serve(handler, Request(line)).Code}
		}
		Equal(t, "a listed route", twice("GET /users/7"), [2]int{200, 429})
		Equal(t, "another", twice("GET /api/search"), [2]int{200, 200})
		Equal(t, "reload", guards.SetPolicy(limiting("/api/*")), nil)
		Equal(t, "the old route", twice("GET /users/7"), [2]int{200, 200})
		Equal(t, "the new route", twice("GET /api/search"), [2]int{200, 429})
		guards.Close()
	}
	_, err := stack.New(stack.Config{RoutesFromPolicy: true, Route: keyfunc.Route(catchAll)})
	ErrorNames(t, err, "Config.RoutesFromPolicy")
}
