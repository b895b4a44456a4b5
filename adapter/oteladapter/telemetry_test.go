package oteladapter_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/adapter/oteladapter"
	"github.com/scupper-go/scupper/bulkhead"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/metrics"
	"github.com/scupper-go/scupper/queue"
	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/stack"
	"github.com/scupper-go/scupper/stack/policy"
)

var nothing = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})

// sdk is a Telemetry that reports to the real SDK.
type sdk struct {
	*oteladapter.Telemetry
	reader *sdkmetric.ManualReader
	spans  *tracetest.SpanRecorder
	traces *sdktrace.TracerProvider
}

func newSDK() *sdk {
	s := &sdk{reader: sdkmetric.NewManualReader(), spans: tracetest.NewSpanRecorder()}
	s.traces = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(s.spans))
	s.Telemetry = Must(oteladapter.New(oteladapter.Config{MeterProvider: sdkmetric.NewMeterProvider(sdkmetric.WithReader(s.reader)), TracerProvider: s.traces}))
	return s
}

func (s *sdk) options() scupper.Options { return scupper.Options{Observer: s.Telemetry} }

func (s *sdk) traced(next http.Handler) http.Handler {
	return otelhttp.NewHandler(next, "server", otelhttp.WithTracerProvider(s.traces))
}

func (s *sdk) stack(t *testing.T, text string, next http.Handler) http.Handler {
	guards := Must(stack.New(stack.Config{Policy: Must(policy.Parse("policy", []byte(text))), Metrics: s.Telemetry, Logger: slog.New(slog.DiscardHandler)}))
	t.Cleanup(func() { _ = guards.Close() })
	return Must(guards.Wrap(next))
}

func (s *sdk) last() sdktrace.ReadOnlySpan { return s.spans.Ended()[len(s.spans.Ended())-1] }

func ours(attrs []attribute.KeyValue) string {
	var all []string
	for _, a := range attrs {
		if key, found := strings.CutPrefix(string(a.Key), "scupper."); found {
			all = append(all, fmt.Sprint(key, "=", a.Value.AsInterface()))
		}
	}
	return strings.Join(all, " ")
}

func hourly(options scupper.Options) *ratelimit.Limiter {
	return Must(ratelimit.New(ratelimit.Config{Options: options, Rules: []ratelimit.Rule{
		{Name: "token", Key: keyfunc.Header("Token"), Limit: ratelimit.Limit{Count: 1, Per: time.Hour}},
	}}))
}

func TestRefusalsReachTheServersSpan(t *testing.T) {
	for shadow, want := range map[bool]string{
		false: "guard=ratelimit rule=token reason=rate_limited",
		true:  "shadow.guard=ratelimit shadow.rule=token shadow.reason=rate_limited",
	} {
		s := newSDK()
		handler := s.traced(s.Handler(hourly(scupper.Options{Observer: s.Telemetry, Shadow: shadow}).Handler(nothing)))
		Serve(handler, Request("GET /", "Token", "hunter2"))
		Equal(t, "events when admitted", len(s.last().Events()), 0)
		Serve(handler, Request("GET /", "Token", "hunter2"))
		Equal(t, "spans", len(s.spans.Ended()), 2)
		Equal(t, "attributes", ours(s.last().Attributes()), want)
		Equal(t, "event", ours(s.last().Events()[0].Attributes), "guard=ratelimit rule=token reason=rate_limited waited=0")
		Equal(t, "the key is shown", strings.Contains(fmt.Sprint(s.last().Attributes(), s.last().Events(), s.series(t)), "hunter2"), false)
	}
}

func TestTracingOnEitherSideOfAStack(t *testing.T) {
	otel.SetTextMapPropagator(propagation.TraceContext{})
	const text, id = "clients: direct\nlimit: 1/h", "0af7651916cd43dd8448eb211c80319c"
	outside, inside := newSDK(), newSDK()
	for s, handler := range map[*sdk]http.Handler{
		outside: outside.traced(outside.stack(t, text, nothing)),
		inside:  inside.stack(t, text, inside.traced(nothing)),
	} {
		for range 2 {
			Serve(handler, Request("GET /", "Traceparent", "00-"+id+"-b7ad6b7169203331-01"))
		}
		Equal(t, "spans", len(s.spans.Ended()), 2)
		Equal(t, "trace", s.last().SpanContext().TraceID().String(), id)
		Equal(t, "has the reason", strings.HasSuffix(ours(s.last().Attributes()), "reason=rate_limited"), true)
	}
}

func TestAnOutgoingCallsWaitReachesItsSpan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSDK()
		limiter := Must(ratelimit.New(ratelimit.Config{Options: s.options(), Rules: []ratelimit.Rule{{Name: "host", Limit: ratelimit.Limit{Count: 2, Per: time.Second, Burst: 1}}}}))
		client := http.Client{Transport: otelhttp.NewTransport(limiter.Transport(Direct(nothing)), otelhttp.WithTracerProvider(s.traces))}
		for range 2 {
			_ = Must(client.Get("http://orders.test/")).Body.Close()
		}
		Equal(t, "attributes", ours(s.last().Attributes()), "waited=0.5")
		Equal(t, "event", s.last().Events()[0].Name, "scupper.admitted")
		Equal(t, "counted once each", slices.Contains(s.series(t), "scupper_decisions_total guard=ratelimit outcome=admitted reason= rule=host 2"), true)
	})
}

func TestAPlainCallsRefusalReachesItsSpan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSDK()
		pool := Must(bulkhead.New(bulkhead.Config{Options: s.options(), MaxConcurrent: 1, MaxQueue: 1, MaxWait: 2 * time.Second}))
		defer Must(pool.Acquire(t.Context(), "")).Release()
		ctx, span := s.traces.Tracer("test").Start(t.Context(), "query")
		_, err := pool.Acquire(ctx, "")
		span.End()
		Equal(t, "reason", ReasonOf(err), scupper.ReasonBulkheadFull)
		Equal(t, "attributes", ours(s.last().Attributes()), "guard=bulkhead rule=total reason=bulkhead_full waited=2")
	})
}

// series returns a line for each series, under the name that an exporter to Prometheus gives it.
func (s *sdk) series(t *testing.T) (lines []string) {
	var all metricdata.ResourceMetrics
	Equal(t, "error", s.reader.Collect(context.Background(), &all), nil)
	for _, m := range all.ScopeMetrics[0].Metrics {
		name := strings.ReplaceAll(m.Name, ".", "_") + map[string]string{"s": "_seconds"}[m.Unit]
		add := func(labels attribute.Set, value any) {
			line := name
			for _, label := range labels.ToSlice() {
				line += " " + string(label.Key) + "=" + label.Value.AsString()
			}
			lines = append(lines, fmt.Sprint(line, " ", value))
		}
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			if data.IsMonotonic {
				name += "_total"
			}
			for _, p := range data.DataPoints {
				add(p.Attributes, p.Value)
			}
		case metricdata.Gauge[float64]:
			for _, p := range data.DataPoints {
				add(p.Attributes, p.Value)
			}
		case metricdata.Histogram[float64]:
			for _, p := range data.DataPoints {
				add(p.Attributes, fmt.Sprint(p.Count, p.Bounds))
			}
		}
	}
	slices.Sort(lines)
	return lines
}

func prometheusSeries(registry *prometheus.Registry) (lines []string) {
	for _, family := range Must(registry.Gather()) {
		for _, m := range family.GetMetric() {
			line, value := family.GetName(), fmt.Sprint(m.GetCounter().GetValue()+m.GetGauge().GetValue())
			for _, label := range m.GetLabel() {
				line += " " + label.GetName() + "=" + label.GetValue()
			}
			if h := m.GetHistogram(); h != nil {
				var bounds []float64
				for _, bucket := range h.GetBucket() {
					bounds = append(bounds, bucket.GetUpperBound())
				}
				value = fmt.Sprint(h.GetSampleCount(), bounds)
			}
			lines = append(lines, line+" "+value)
		}
	}
	slices.Sort(lines)
	return lines
}

func TestTheMetricsAreThoseOfPrometheus(t *testing.T) {
	s, registry := newSDK(), prometheus.NewRegistry()
	measure, jobs := Must(metrics.New(registry, metrics.Config{})), Must(queue.New(queue.Config{Backend: queue.NewMemory()}))
	registry.MustRegister(metrics.Queue(jobs))
	Equal(t, "error", s.Queue(jobs), nil)
	both := scupper.Observers(measure, s.Telemetry)
	handler := scupper.Chain(measure.Handler, s.Handler, hourly(scupper.Options{Observer: both}).Handler)(nothing)
	for range 3 {
		Serve(handler, Request("GET /", "Token", "a"))
	}
	for _, e := range []scupper.Event{
		{Kind: scupper.EventStateChanged, Guard: "redis", From: scupper.StateNormal, To: scupper.StateOutage},
		{Kind: scupper.EventStoreCall, Guard: "redis", Duration: time.Millisecond},
		{Kind: scupper.EventStoreCall, Guard: "redis", Err: errors.New("down")},
		{Kind: scupper.EventServedStale, Guard: "degrade", Rule: "error"},
		{Kind: scupper.EventJobEnded, Guard: "queue", Rule: "done"},
	} {
		both.Observe(e)
	}
	Equal(t, "metrics", len(Must(registry.Gather())), 15)
	Equal(t, "series", strings.Join(s.series(t), "\n"), strings.Join(prometheusSeries(registry), "\n"))
}

func TestBadBucketsAreNamed(t *testing.T) {
	_, err := oteladapter.New(oteladapter.Config{Buckets: []float64{2, 1}})
	ErrorNames(t, err, "Config.Buckets[1]")
}
