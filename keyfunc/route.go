package keyfunc

import (
	"net/http"
	"strings"
)

// Unmatched is the route of every request that matches no pattern.
const Unmatched = "unmatched"

// maxMuxDepth ends the descent if a mux is mounted on itself.
const maxMuxDepth = 8

// Route keys by the pattern that mux chooses for the request, such as
// "GET /users/{id}", and never by the path. It works outside the mux too, at the
// price of matching twice, and descends into a ServeMux mounted directly on
// another. A nil mux means [http.DefaultServeMux].
func Route(mux *http.ServeMux) Func {
	if mux == nil {
		mux = http.DefaultServeMux
	}
	return func(r *http.Request) string {
		if lister, asked := r.Context().(routeLister); asked {
			if patterns, ok := muxRoutes(mux, maxMuxDepth); ok {
				lister.ListRoutes(patterns)
			}
			return Unmatched
		}
		handler, pattern := mux.Handler(r)
		for range maxMuxDepth {
			inner, nested := handler.(*http.ServeMux)
			if !nested {
				break
			}
			handler, pattern = inner.Handler(r)
		}
		// When it redirects a CONNECT to add a slash, the mux gives the path in
		// place of the pattern.
		if pattern == "" || r.Method == http.MethodConnect && strings.HasSuffix(pattern, "/") && !strings.HasSuffix(r.URL.Path, "/") {
			return Unmatched
		}
		return pattern
	}
}
