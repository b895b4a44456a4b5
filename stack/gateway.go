package stack

import (
	"maps"
	"net/http"
	"slices"

	"github.com/scupper-go/scupper/stack/policy"
)

// routeInPolicy is the route function under Config.RoutesFromPolicy.
func (s *Stack) routeInPolicy(r *http.Request) string { return s.current.Load().patterns.Route(r) }

// patternsOf returns every pattern that p names.
func patternsOf(p *policy.Policy) []string {
	patterns := slices.Sorted(maps.Keys(p.Routes))
	if p.Login != nil {
		patterns = append(patterns, p.Login.Route)
	}
	return patterns
}
