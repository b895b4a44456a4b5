package scupper

import (
	"net/http"
	"slices"
)

// Chain joins middlewares into one. The first is outermost: it sees a request
// first.
func Chain(middlewares ...func(http.Handler) http.Handler) func(http.Handler) http.Handler {
	middlewares = slices.Clone(middlewares)
	return func(next http.Handler) http.Handler {
		for _, wrap := range slices.Backward(middlewares) {
			next = wrap(next)
		}
		return next
	}
}
