package ginadapter_test

import (
	"context"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/gin-gonic/gin"

	"github.com/scupper-go/scupper/adapter/ginadapter"
)

// listing is the context with which a guard asks for the routes.
type listing struct {
	context.Context
	patterns []string
}

func (l *listing) ListRoutes(patterns []string) { l.patterns = patterns }

func TestRouteListsTheEnginesRoutes(t *testing.T) {
	engine, list := gin.New(), &listing{Context: t.Context()}
	engine.Group("/api").GET("/users/:id", func(*gin.Context) {})
	route := ginadapter.Route(engine)(httptest.NewRequestWithContext(list, "GET", "/api/users/7", nil))
	if route != "unmatched" || !slices.Equal(list.patterns, []string{"GET /api/users/:id"}) {
		t.Errorf("route = %q and patterns = %q", route, list.patterns)
	}
}
