package routers

import (
	"net/http"

	"github.com/gin-gonic/gin"
	"github.com/go-chi/chi/v5"
	"github.com/labstack/echo/v5"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/adapter/chiadapter"
	"github.com/scupper-go/scupper/adapter/echoadapter"
	"github.com/scupper-go/scupper/adapter/ginadapter"
	"github.com/scupper-go/scupper/keyfunc"
)

func init() { gin.SetMode(gin.TestMode) }

type middleware = func(http.Handler) http.Handler

// place is where in a router the guards go.
type place string

const (
	outside place = "outside"
	root    place = "root"
	group   place = "group"
	single  place = "route"
)

// at returns the guards if they go here, and otherwise none.
func (p place) at(here place, guards []middleware) []middleware {
	if p != here {
		return nil
	}
	return guards
}

// A router serves h at its pattern, behind the guards that stack makes.
type router struct {
	name, pattern string
	places        []place
	build         func(p place, stack func(keyfunc.Func) []middleware, h http.Handler) http.Handler
}

var routers = []router{
	{"ServeMux", "/api/items/{id}", []place{outside, single}, onServeMux},
	{"chi", "/api/items/{id}", []place{outside, root, group, single}, onChi},
	{"gin", "/api/items/:id", []place{outside, root, group, single}, onGin},
	{"echo", "/api/items/:id", []place{outside, root, group, single}, onEcho},
}

func onServeMux(p place, stack func(keyfunc.Func) []middleware, h http.Handler) http.Handler {
	mux := http.NewServeMux()
	guards := stack(keyfunc.Route(mux))
	mux.Handle("/api/items/{id}", scupper.Chain(p.at(single, guards)...)(h))
	return scupper.Chain(p.at(outside, guards)...)(mux)
}

func onChi(p place, stack func(keyfunc.Func) []middleware, h http.Handler) http.Handler {
	mux := chi.NewRouter()
	guards := stack(chiadapter.Route(mux))
	mux.Use(p.at(root, guards)...)
	mux.Route("/api", func(api chi.Router) {
		api.Use(p.at(group, guards)...)
		api.With(p.at(single, guards)...).Handle("/items/{id}", h)
	})
	return scupper.Chain(p.at(outside, guards)...)(mux)
}

func onGin(p place, stack func(keyfunc.Func) []middleware, h http.Handler) http.Handler {
	engine := gin.New()
	guards := stack(ginadapter.Route(engine))
	each := func(here place) (handlers []gin.HandlerFunc) {
		for _, guard := range p.at(here, guards) {
			handlers = append(handlers, ginadapter.Wrap(guard))
		}
		return handlers
	}
	if p == root { // one Wrap for all here, and one for each guard elsewhere
		engine.Use(ginadapter.Wrap(guards...))
	}
	engine.Group("/api", each(group)...).Any("/items/:id", append(each(single), gin.WrapH(h))...)
	return scupper.Chain(p.at(outside, guards)...)(engine)
}

func onEcho(p place, stack func(keyfunc.Func) []middleware, h http.Handler) http.Handler {
	e := echo.New()
	guards := stack(echoadapter.Route(e))
	each := func(here place) (wrapped []echo.MiddlewareFunc) {
		for _, guard := range p.at(here, guards) {
			wrapped = append(wrapped, echoadapter.Wrap(e, guard))
		}
		return wrapped
	}
	if p == root { // one Wrap for all here, and one for each guard elsewhere
		e.Use(echoadapter.Wrap(e, guards...))
	}
	e.Group("/api", each(group)...).Any("/items/:id", echo.WrapHandler(h), each(single)...)
	return scupper.Chain(p.at(outside, guards)...)(e)
}
