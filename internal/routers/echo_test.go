package routers

import (
	"log/slog"
	"maps"
	"net/http"
	"testing"
	"time"

	"github.com/labstack/echo/v5"

	"github.com/scupper-go/scupper/adapter/echoadapter"
	"github.com/scupper-go/scupper/degrade"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/stack"
	"github.com/scupper-go/scupper/stack/policy"
)

func TestFailedLoginsThatEchoReturnsAreCounted(t *testing.T) {
	for name, guard := range map[string]func(*echo.Echo) http.Handler{
		"Wrap": func(e *echo.Echo) http.Handler {
			e.Use(echoadapter.Wrap(e, Must(ratelimit.New(ratelimit.Config{Route: echoadapter.Route(e), Rules: []ratelimit.Rule{{
				Routes: []string{"POST /login"}, Key: Must(keyfunc.ClientIP(keyfunc.Proxies{})),
				Limit: ratelimit.Limit{Count: 2, Per: time.Minute}, ChargeIf: func(status int) bool { return status == 401 },
			}}})).Handler))
			return e
		},
		"stack": func(e *echo.Echo) http.Handler {
			p := Must(policy.Parse("test.yaml", []byte("clients: direct\nlogin: {route: POST /login, account: email, failures: [401], per_account: 2/min}")))
			guards := Must(stack.New(stack.Config{Route: echoadapter.Route(e), Policy: p, Logger: slog.New(slog.DiscardHandler)}))
			t.Cleanup(func() { guards.Close() })
			return Must(guards.Wrap(e))
		},
	} {
		e := echo.New()
		e.POST("/login", func(*echo.Context) error { return echo.ErrUnauthorized })
		handler, statuses := guard(e), map[int]int{}
		for range 50 {
			statuses[Serve(handler, Request("POST /login?email=ann")).Code]++
		}
		if !maps.Equal(statuses, map[int]int{401: 2, 429: 48}) {
			t.Errorf("%s: the statuses are %v", name, statuses)
		}
	}
}

func TestStaleResponseReplacesAnErrorThatEchoReturns(t *testing.T) {
	e, up := echo.New(), true
	e.GET("/", func(c *echo.Context) error {
		if !up {
			return echo.ErrBadGateway
		}
		return c.String(200, "kettle")
	}, echoadapter.Wrap(e, Must(degrade.New(degrade.Config{})).Shared().Handler))
	for _, up = range []bool{true, false} {
		w := Serve(e, Request("GET /"))
		Equal(t, "status", w.Code, 200)
		Equal(t, "body", w.Body.String(), "kettle")
	}
}
