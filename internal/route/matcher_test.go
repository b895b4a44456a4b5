package route_test

import (
	"testing"

	"github.com/scupper-go/scupper/internal/route"
	. "github.com/scupper-go/scupper/internal/testkit"
)

func TestMatcherChoosesTheMostSpecificPattern(t *testing.T) {
	m := route.NewMatcher([]string{
		"post  /login", "GET /api/", "/api/users/me", "GET /api/users/{id}", "/api/users/:id/orders",
		"/files/*", "GET /{$}", "admin.example.com/", "/café", "unmatched",
	})
	for line, want := range map[string]string{
		"POST /login": "POST /login", "POST /login/": "POST /login", "POST /a/..//%6cogin": "POST /login",
		"GET /login": "unmatched", "POST /login/more": "unmatched",
		"GET /api": "GET /api/", "GET /api/users/7/other": "GET /api/", "PUT /api/users/7": "unmatched",
		"GET /api/users/me": "/api/users/me", "GET /api/users/me/orders": "/api/users/:id/orders",
		"HEAD /api/users/a%2Fb": "GET /api/users/{id}", "PUT /files/a/b": "/files/*", "GET /caf%C3%A9": "/café",
		"GET /": "GET /{$}", "OPTIONS *": "unmatched", "GET http://Admin.example.com:80/api": "admin.example.com/",
	} {
		Equal(t, line, m.Route(Request(line)), want)
	}
	Equal(t, "with no patterns", route.Matcher{}.Route(Request("GET /")), "unmatched")
}
