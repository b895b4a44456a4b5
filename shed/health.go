package shed

import (
	"net/http"
	"time"

	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/memo"
)

// IsHealthProbe reports whether r is a GET or HEAD of a usual health path: /health,
// /healthz, /healthcheck, /live, /livez, /ready, /readyz or /startupz, or /health/live
// or /health/ready, or a call of gRPC's health service. It suits Options.Skip too. A guard exempts only as many of these as
// real probes send, and treats the rest like any other request.
func IsHealthProbe(r *http.Request) bool { return guard.HealthPath(r) }

const (
	// probeBurst is how many probes may do real work before the rest are guarded.
	probeBurst = 10

	// freeProbe is so quick that any number of such probes may pass.
	freeProbe = time.Millisecond
)

// serveExempt serves a health probe or a request that Options.Skip exempts, and reports whether r was one.
func (s *Shedder) serveExempt(known memo.View, next http.Handler, w http.ResponseWriter, r *http.Request) bool {
	probe := s.config.Health(r)
	if probe && guard.HealthPath(r) && !s.base.SkipsAnyPath(r) {
		return s.serveProbe(next, w, r)
	}
	if !probe && !s.base.Exempts(known, r) {
		return false
	}
	next.ServeHTTP(w, r)
	return true
}

func (s *Shedder) serveProbe(next http.Handler, w http.ResponseWriter, r *http.Request) bool {
	if !s.probes.Allow(r, probeBurst) {
		return false
	}
	inner := r
	if r.Method == http.MethodPost && r.Body != nil { // a catch-all route must not get an upload this way
		inner = r.WithContext(r.Context())
		inner.Body = http.MaxBytesReader(w, r.Body, guard.MaxProbeBody)
		defer guard.HandBack(r, inner)
	}
	began := time.Now()
	next.ServeHTTP(w, inner)
	if time.Since(began) < freeProbe {
		s.probes.Refund(r)
	}
	return true
}
