package metrics

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/guard"
)

// unknownRoute labels a request whose pattern could not be learnt.
const unknownRoute = "unknown"

type requestMetrics struct {
	inFlight series[string, prometheus.Gauge]
	finished series[requestKey, requestSeries]
}

type requestKey struct {
	route   string
	status  int16
	method  uint8 // an index of methods
	refused bool
}

type requestSeries struct {
	count    prometheus.Counter
	duration prometheus.Observer // nil for refusals
	good     prometheus.Counter  // nil for refusals and server errors
}

var methods = [...]string{
	http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete, http.MethodPatch,
	http.MethodHead, http.MethodOptions, http.MethodConnect, http.MethodTrace, other,
}

func methodIndex(method string) (index uint8) {
	for int(index) < len(methods)-1 && methods[index] != method {
		index++
	}
	return index
}

func (m *requestMetrics) define(f *family, buckets []float64) {
	inFlight := f.gauge("http_requests_in_flight", "Requests being served.", "route")
	m.inFlight.resolve = func(route string) prometheus.Gauge { return inFlight.WithLabelValues(label(route)) }
	m.inFlight.overflow = func(string) string { return other }

	count := f.counter("http_requests_total", "Requests finished; refused is true if a guard ended them.", "route", "method", "code", "refused")
	duration := f.histogram("http_request_duration_seconds", "Time taken by requests, other than refusals and streams.", buckets, "route")
	good := f.counter("http_goodput_total", "Requests answered in time, with neither a refusal nor a server error.", "route")
	m.finished.resolve = func(k requestKey) requestSeries {
		s := requestSeries{count: count.WithLabelValues(label(k.route), methods[k.method], strconv.Itoa(int(k.status)), strconv.FormatBool(k.refused))}
		if !k.refused {
			s.duration = duration.WithLabelValues(label(k.route))
		}
		if !k.refused && k.status < http.StatusInternalServerError {
			s.good = good.WithLabelValues(label(k.route))
		}
		return s
	}
	m.finished.overflow = func(k requestKey) requestKey {
		k.route = other
		return k
	}
}

// Handler counts and times the requests that reach next, by route. A request
// whose handler panics counts as 500.
func (m *Metrics) Handler(next http.Handler) http.Handler {
	epoch := time.Now() // time.Since reads one clock where time.Now reads two
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		began := time.Since(epoch)
		w, record := scupper.Track(w)
		if m.route != nil {
			guard.Facts(record).Route = m.route(r)
		}
		inFlight := m.inFlight.get(routeOf(record, r))
		inFlight.Inc()
		status := http.StatusInternalServerError
		defer func() {
			inFlight.Dec()
			s := m.finished.get(requestKey{routeOf(record, r), int16(status), methodIndex(r.Method), record.Rejection() != nil})
			s.count.Inc()
			if s.good != nil && (record.Stream() || !record.Late() && r.Context().Err() == nil) {
				s.good.Inc()
			}
			if s.duration != nil && !record.Stream() {
				s.duration.Observe((time.Since(epoch) - began).Seconds())
			}
		}()
		next.ServeHTTP(w, r)
		status = cmp.Or(record.Status(), http.StatusOK)
	})
}

func routeOf(record *scupper.Record, r *http.Request) string {
	if route := record.Route(); route != "" {
		return route
	}
	if r.Pattern == "" || r.Method == http.MethodConnect { // whose Pattern can be the client's own path
		return unknownRoute
	}
	return r.Pattern
}
