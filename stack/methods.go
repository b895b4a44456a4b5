package stack

import (
	"net/http"
	"strings"

	"github.com/scupper-go/scupper/internal/rpc"
	"github.com/scupper-go/scupper/keyfunc"
)

// namedMethods returns the gRPC and Connect methods that the policy names as routes.
func (u *setup) namedMethods() map[string]string {
	methods := map[string]string{}
	for shape := range u.routes {
		if rpc.IsMethod(shape) {
			methods[shape] = shape
		}
	}
	return methods
}

// withMethods returns a router for which each of the methods is a route. Routers know only where a
// service is mounted, and a grpc.Server has none, so router may be nil. The path alone decides,
// so a client cannot choose a route by its headers.
func withMethods(router keyfunc.Func, methods map[string]string) keyfunc.Func {
	if len(methods) == 0 {
		return router
	}
	return func(r *http.Request) string {
		pattern := ""
		if router != nil {
			pattern = router(r)
		}
		mounted := pattern == "" || strings.HasSuffix(pattern, "/") || strings.Contains(pattern, "*") || strings.HasSuffix(pattern, "...}")
		if mounted && methods[r.URL.Path] != "" {
			return methods[r.URL.Path]
		}
		return pattern
	}
}
