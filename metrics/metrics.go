package metrics

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/admissions"
	"github.com/scupper-go/scupper/internal/measure"
	"github.com/scupper-go/scupper/keyfunc"
)

// Config configures a [Metrics]. The zero value is ready to use.
type Config struct {
	// Route gives a request's route pattern, usually [keyfunc.Route]. Nil means
	// the pattern that a ServeMux leaves on the request. That is known only
	// afterwards, and only if the request reached the mux without being copied, so
	// requests in flight or refused then count under the route "unknown".
	Route keyfunc.Func

	// Buckets are the bounds of the request duration histogram, in seconds. Nil
	// means 1 ms to 10 s.
	Buckets []float64
}

// Metrics is a [scupper.Observer] and a middleware. It is safe for concurrent use.
type Metrics struct {
	shortcut
	meter *measure.Meter
}

type shortcut = admissions.Shortcut

const prefix = "scupper_"

// New registers the metrics with registry.
func New(registry prometheus.Registerer, config Config) (*Metrics, error) {
	if registry == nil {
		return nil, errors.New("metrics: registry is nil")
	}
	bounds, err := measure.Bounds(config.Buckets)
	if err != nil {
		return nil, fmt.Errorf("metrics: %w", err)
	}
	stores := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: prefix + measure.StoreDuration.Name, Help: measure.StoreDuration.Help, Buckets: measure.StoreBounds,
	}, measure.StoreDuration.Labels)
	m := &Metrics{meter: measure.New(measure.Config{
		Route: config.Route, Bounds: bounds,
		StoreTimer: func(store string) func(float64) { return stores.WithLabelValues(store).Observe },
	})}
	m.shortcut = admissions.Counted(m, m.meter.AdmissionCounters)
	all := family{stores, durations{describe(measure.RequestDuration), m.meter, bounds}}
	for _, sum := range m.meter.Sums() {
		all = append(all, sums{describe(sum.Metric), sum})
	}
	if err := registry.Register(all); err != nil {
		return nil, fmt.Errorf("metrics: %w", err)
	}
	return m, nil
}

// Observe implements [scupper.Observer].
func (m *Metrics) Observe(e scupper.Event) { m.meter.Observe(e) }

// Handler counts and times the requests that reach next, by route. A request
// whose handler panics counts as 500.
func (m *Metrics) Handler(next http.Handler) http.Handler { return m.meter.Handler(next) }

func describe(metric measure.Metric) *prometheus.Desc {
	return prometheus.NewDesc(prefix+metric.Name, metric.Help, metric.Labels, nil)
}

// family registers its collectors all or none.
type family []prometheus.Collector

func (f family) Describe(descriptions chan<- *prometheus.Desc) {
	for _, c := range f {
		c.Describe(descriptions)
	}
}

func (f family) Collect(metrics chan<- prometheus.Metric) {
	for _, c := range f {
		c.Collect(metrics)
	}
}
