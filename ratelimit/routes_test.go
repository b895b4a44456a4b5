package ratelimit_test

import (
	"log/slog"
	"net/http"
	"strings"
	"testing"

	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/ratelimit"
)

func TestARuleForNoRouteIsReported(t *testing.T) {
	log := new(Log)
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(log, nil)))
	mux := http.NewServeMux()
	l := Must(ratelimit.New(ratelimit.Config{Route: keyfunc.Route(mux), Rules: []ratelimit.Rule{{Routes: []string{"POST /logn"}, Limit: limit("1/h")}}}))
	mux.Handle("POST /login", OK)

	const want = `"POST /logn" names no route; the nearest is "POST /login"`
	expect(t, l.Handler(mux), "200 200", "POST /login")
	Equal(t, "errors logged", strings.Count(log.String(), "level=ERROR"), 1)
	Equal(t, "shown in Stats", strings.Contains(l.Stats().RouteError, want), true)
	ErrorNames(t, l.CheckRoutes(), want)

	mux.Handle("/logn", OK)
	Equal(t, "error once the route exists", l.CheckRoutes(), nil)
	Equal(t, "in Stats", l.Stats().RouteError, "")
}
