package metrics

import (
	"errors"
	"fmt"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/scupper-go/scupper/internal/admissions"
	"github.com/scupper-go/scupper/internal/memo"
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

var (
	defaultBuckets = []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10}
	storeBuckets   = []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25}
)

// Metrics is a [scupper.Observer] and a middleware. It is safe for concurrent use.
type Metrics struct {
	shortcut
	route *memo.Func
	eventMetrics
	requestMetrics
}

type shortcut = admissions.Shortcut

// New registers the metrics with registry.
func New(registry prometheus.Registerer, config Config) (*Metrics, error) {
	if registry == nil {
		return nil, errors.New("metrics: registry is nil")
	}
	if config.Buckets == nil {
		config.Buckets = defaultBuckets
	}
	for i := 1; i < len(config.Buckets); i++ {
		if !(config.Buckets[i] > config.Buckets[i-1]) {
			return nil, fmt.Errorf("metrics: Config.Buckets[%d] is not above the one before", i)
		}
	}
	var all family
	m := &Metrics{route: memo.NewFunc(config.Route)}
	m.shortcut = admissions.Counted(m, m.admissionCounters)
	m.eventMetrics.define(&all)
	m.requestMetrics.define(&all, slices.Clone(config.Buckets))
	if err := registry.Register(all); err != nil {
		return nil, fmt.Errorf("metrics: %w", err)
	}
	return m, nil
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

const namespace = "scupper"

func (f *family) counter(name, help string, labels ...string) *prometheus.CounterVec {
	vec := prometheus.NewCounterVec(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help}, labels)
	*f = append(*f, vec)
	return vec
}

func (f *family) gauge(name, help string, labels ...string) *prometheus.GaugeVec {
	vec := prometheus.NewGaugeVec(prometheus.GaugeOpts{Namespace: namespace, Name: name, Help: help}, labels)
	*f = append(*f, vec)
	return vec
}

func (f *family) histogram(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
	vec := prometheus.NewHistogramVec(prometheus.HistogramOpts{Namespace: namespace, Name: name, Help: help, Buckets: buckets}, labels)
	*f = append(*f, vec)
	return vec
}
