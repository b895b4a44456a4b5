package stack

import (
	"net/http"
	"strings"

	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/keyfunc"
)

const readyPath = "/readyz"

// answerReadiness fails every usual readiness path once the drain begins. Until then it answers
// readyPath, unless the program does. The router is nil if the routes are not known.
func (s *Stack) answerReadiness(router keyfunc.Func, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !guard.HealthPath(r) || !strings.Contains(r.URL.Path, "/ready"):
			next.ServeHTTP(w, r)
		case s.drainer.Stats().Draining:
			w.Header().Set("Connection", "close")
			s.drainer.Ready(w, r)
		case r.URL.Path != readyPath:
			next.ServeHTTP(w, r)
		case router == nil:
			next.ServeHTTP(&readyIfNotFound{ResponseWriter: w}, r)
		case strings.HasSuffix(router(r), readyPath):
			next.ServeHTTP(w, r)
		default:
			writeReady(w)
		}
	})
}

func writeReady(w http.ResponseWriter) {
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(http.StatusOK)
}

// readyIfNotFound replaces the answer of a program that has no readiness route.
type readyIfNotFound struct {
	http.ResponseWriter
	replaced bool
}

func (w *readyIfNotFound) WriteHeader(status int) {
	if status != http.StatusNotFound {
		w.ResponseWriter.WriteHeader(status)
		return
	}
	w.replaced = true
	clear(w.Header())
	writeReady(w.ResponseWriter)
}

func (w *readyIfNotFound) Write(p []byte) (int, error) {
	if w.replaced {
		return len(p), nil
	}
	return w.ResponseWriter.Write(p)
}

func (w *readyIfNotFound) Unwrap() http.ResponseWriter { return w.ResponseWriter }
