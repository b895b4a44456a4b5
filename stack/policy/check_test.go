package policy

import (
	"net/http"
	"testing"

	"github.com/scupper-go/scupper"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/ratelimit"
)

func TestGoValuesAreCheckedByFieldName(t *testing.T) {
	Equal(t, "the zero policy's error", new(Policy).Check(), nil)
	for want, p := range map[string]Policy{
		"Policy.Timeout: is 2ns":              {Timeout: 2},
		"Policy.Concurrency: is -2":           {Concurrency: -2},
		"Policy.UserLimit: Per is 0s":         {UserLimit: ratelimit.Limit{Count: 1}},
		"Policy.Limit: limits by address":     {Limit: Must(ratelimit.ParseLimit("1/s"))},
		"Policy.Clients.IPv6Prefix: is 200":   {Clients: &keyfunc.Proxies{IPv6Prefix: 200}},
		"Policy.Login.Account: must name":     {Login: &Login{}},
		`Policy.Routes["/a"].Priority: is 9`:  {Routes: map[string]Route{"/a": {Priority: new(scupper.Priority(9))}}},
		`Policy.Routes["/{b}"]: is a dupl`:    {Routes: map[string]Route{"/{a}": {}, "/{b}": {}}},
		`Policy.Plans["pro"]: is a duplicate`: {Plans: map[string]Plan{"Pro": {}, "pro": {}}},
		`Policy.Hosts["a:0"]: "a:0" must be`:  {Hosts: map[string]Host{"a:0": {}}},
	} {
		ErrorNames(t, p.Check(), want)
	}
}

func TestRoutesThatTheRouterLacks(t *testing.T) {
	mux := http.NewServeMux()
	for _, pattern := range []string{"GET /searches", "GET /users/{name}", "POST /checkout", "POST /log-in"} {
		mux.Handle(pattern, OK)
	}
	p := Must(parse(shop))
	Equal(t, "error", p.CheckRoutes(keyfunc.Route(mux)).Error(),
		`p.yaml:8: routes["GET /search"]: "GET /search" names no route; the nearest is "GET /searches"`+"\n"+
			`p.yaml:11: login.route: "POST /login" names no route; the nearest is "POST /log-in"`)
	ErrorNames(t, p.CheckRoutes(nil), "needs a router")
}
