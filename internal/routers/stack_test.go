package routers

import (
	"log/slog"
	"net/http"
	"testing"

	"github.com/gin-gonic/gin"
	"github.com/go-chi/chi/v5"
	"github.com/labstack/echo/v5"

	"github.com/scupper-go/scupper/adapter/chiadapter"
	"github.com/scupper-go/scupper/adapter/echoadapter"
	"github.com/scupper-go/scupper/adapter/ginadapter"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/stack"
	"github.com/scupper-go/scupper/stack/policy"
)

func TestAPolicyAppliesToEachRouter(t *testing.T) {
	mux, engine, e := chi.NewRouter(), gin.New(), echo.New()
	for name, c := range map[string]struct {
		router http.Handler
		route  keyfunc.Func
		add    func(named middleware)
	}{
		"chi": {mux, chiadapter.Route(mux), func(named middleware) {
			mux.Route("/api", func(api chi.Router) { api.With(named).Get("/items/{id}", OK.ServeHTTP) })
		}},
		"gin": {engine, ginadapter.Route(engine), func(named middleware) {
			engine.Group("/api").GET("/items/:id", ginadapter.Wrap(named), gin.WrapH(OK))
		}},
		"echo": {e, echoadapter.Route(e), func(named middleware) {
			e.Group("/api").GET("/items/:id", echo.WrapHandler(OK), echoadapter.Wrap(e, named))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			limiting := func(pattern string) *policy.Policy {
				return Must(policy.Parse("test.yaml", []byte("clients: direct\nroutes:\n  "+pattern+": {limit: 3/h, user_limit: 1/h}")))
			}
			guards := Must(stack.New(stack.Config{Route: c.route, Policy: limiting("GET /api/items/{id}"), Logger: slog.New(slog.DiscardHandler)}))
			defer guards.Close()
			c.add(guards.User(func(r *http.Request) (string, string) { return r.Header.Get("User"), "" }))
			handler := Must(guards.Wrap(c.router))

			ErrorNames(t, guards.SetPolicy(limiting("GET /api/itms/{id}")), "/api/items/")
			for _, step := range []struct {
				user   string
				status int
			}{{"ann", 200}, {"ann", 429}, {"bob", 200}, {"cy", 429}} {
				Equal(t, step.user, Serve(handler, Request("GET "+item, "User", step.user)).Code, step.status)
			}
		})
	}
}
