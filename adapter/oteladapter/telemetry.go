package oteladapter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/admissions"
	"github.com/scupper-go/scupper/internal/measure"
	"github.com/scupper-go/scupper/keyfunc"
)

// Config configures a [Telemetry]. The zero value is ready to use.
type Config struct {
	// MeterProvider receives the metrics. Nil means the global one.
	MeterProvider metric.MeterProvider

	// TracerProvider is for a service whose tracing middleware is inside the guards, where no
	// refused request reaches it. [Telemetry.Handler] then gives a span of its own to a request
	// that has none and was refused, would have been, or waited. Nil means that no span is started.
	TracerProvider trace.TracerProvider

	// Route gives a request's route pattern, usually [keyfunc.Route]. Nil means the pattern that
	// the stack has found, or else the one that a ServeMux leaves on the request.
	Route keyfunc.Func

	// Buckets are the bounds of the request duration histogram, in seconds. Nil
	// means 1 ms to 10 s.
	Buckets []float64
}

// Telemetry is a [scupper.ContextObserver] and a middleware. It is safe for concurrent use.
type Telemetry struct {
	shortcut
	counts *measure.Meter
	meter  metric.Meter
	tracer trace.Tracer // nil without Config.TracerProvider
}

type shortcut = admissions.Shortcut

const scope = "github.com/scupper-go/scupper/adapter/oteladapter"

// New registers the metrics, or returns an error that names the bad field.
func New(config Config) (*Telemetry, error) {
	bounds, err := measure.Bounds(config.Buckets)
	if err != nil {
		return nil, fmt.Errorf("oteladapter: %w", err)
	}
	t := &Telemetry{meter: cmp.Or(config.MeterProvider, otel.GetMeterProvider()).Meter(scope)}
	if config.TracerProvider != nil {
		t.tracer = config.TracerProvider.Tracer(scope)
	}
	requests, requestsErr := newHistogram(t.meter, measure.RequestDuration, bounds)
	stores, storesErr := newHistogram(t.meter, measure.StoreDuration, measure.StoreBounds)
	t.counts = measure.New(measure.Config{Route: config.Route, TimeRequest: requests.record, StoreTimer: stores.timer})
	t.shortcut = admissions.Counted(t, t.counts.AdmissionCounters)
	if err := errors.Join(requestsErr, storesErr, t.registerSums()); err != nil {
		return nil, fmt.Errorf("oteladapter: %w", err)
	}
	return t, nil
}

// Observe implements [scupper.Observer].
func (t *Telemetry) Observe(e scupper.Event) { t.counts.Observe(e) }

// ObserveContext implements [scupper.ContextObserver].
func (t *Telemetry) ObserveContext(ctx context.Context, e scupper.Event, waited time.Duration) {
	t.counts.Observe(e)
	if span := trace.SpanFromContext(ctx); span.IsRecording() {
		annotate(span, scupper.Decision{Kind: e.Kind, Guard: e.Guard, Rule: e.Rule, Reason: e.Reason, Waited: waited})
	}
}

// Handler counts and times the requests that reach next, by route. A request
// whose handler panics counts as 500.
func (t *Telemetry) Handler(next http.Handler) http.Handler {
	if t.tracer != nil {
		next = t.traceUntraced(next)
	}
	return t.counts.Handler(next)
}
