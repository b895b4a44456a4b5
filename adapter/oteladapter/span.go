package oteladapter

import (
	"net/http"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/memo"
)

// annotate adds a decision to a span, as an event and as attributes by which to search for the span.
func annotate(span trace.Span, d scupper.Decision) {
	if d.Kind == scupper.EventAdmitted && d.Waited == 0 {
		return
	}
	waited := attribute.Float64("scupper.waited", d.Waited.Seconds())
	span.AddEvent("scupper."+d.Kind.String(), trace.WithAttributes(append(cause("scupper.", d), waited)...))
	switch d.Kind {
	case scupper.EventRefused:
		span.SetAttributes(cause("scupper.", d)...)
	case scupper.EventShadowRefused:
		span.SetAttributes(cause("scupper.shadow.", d)...)
	default:
	}
	if d.Waited > 0 {
		span.SetAttributes(waited)
	}
}

// cause includes an empty rule, which must replace that of an earlier refusal.
func cause(prefix string, d scupper.Decision) []attribute.KeyValue {
	return []attribute.KeyValue{
		attribute.String(prefix+"guard", d.Guard),
		attribute.String(prefix+"rule", d.Rule),
		attribute.String(prefix+"reason", d.Reason.String()),
	}
}

// traceUntraced gives a span to the decisions on each request that had none when it met the guards.
func (t *Telemetry) traceUntraced(next http.Handler) http.Handler {
	return memo.Beside(next).Handler(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(w, r)
		if traced := trace.SpanContextFromContext(r.Context()); traced.IsValid() && !traced.IsRemote() {
			return
		}
		if decisions := scupper.RecordOf(w).Decisions(); len(decisions) > 0 {
			t.trace(r, decisions)
		}
	})
}

// trace makes a span in the caller's trace, which lasts as long as the request waited.
func (t *Telemetry) trace(r *http.Request, decisions []scupper.Decision) {
	began := time.Now()
	for _, d := range decisions {
		began = began.Add(-d.Waited)
	}
	ctx := otel.GetTextMapPropagator().Extract(r.Context(), propagation.HeaderCarrier(r.Header))
	_, span := t.tracer.Start(ctx, "scupper", trace.WithTimestamp(began))
	defer span.End()
	for _, d := range decisions {
		annotate(span, d)
	}
}
