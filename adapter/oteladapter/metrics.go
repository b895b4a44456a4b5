package oteladapter

import (
	"context"
	"fmt"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/scupper-go/scupper/internal/measure"
	"github.com/scupper-go/scupper/internal/series"
	"github.com/scupper-go/scupper/queue"
)

// describe returns a metric's name and unit. The name lacks the endings that an exporter to Prometheus adds.
func describe(m measure.Metric) (name string, unit, help metric.InstrumentOption) {
	name, symbol := "scupper."+strings.TrimSuffix(m.Name, "_total"), ""
	if short, timed := strings.CutSuffix(name, "_seconds"); timed {
		name, symbol = short, "s"
	}
	return name, metric.WithUnit(symbol), metric.WithDescription(m.Help)
}

func labelled(names, values []string) metric.MeasurementOption {
	attrs := make([]attribute.KeyValue, len(names))
	for i, name := range names {
		attrs[i] = attribute.String(name, values[i])
	}
	return metric.WithAttributes(attrs...)
}

func (t *Telemetry) registerSums() error {
	for _, sum := range t.counts.Sums() {
		instrument, err := t.newSum(sum)
		if err != nil {
			return err
		}
		read := func(_ context.Context, o metric.Observer) error {
			for labels, total := range sum.Read() {
				o.ObserveInt64(instrument, int64(total), labelled(sum.Labels, labels[:]))
			}
			return nil
		}
		if _, err := t.meter.RegisterCallback(read, instrument); err != nil {
			return err
		}
	}
	return nil
}

func (t *Telemetry) newSum(sum measure.Sum) (metric.Int64Observable, error) {
	name, unit, help := describe(sum.Metric)
	if sum.Gauge {
		return t.meter.Int64ObservableUpDownCounter(name, unit, help)
	}
	return t.meter.Int64ObservableCounter(name, unit, help)
}

// Queue adds a queue's gauges, which are read from the backend at each collection. While the backend
// fails they are absent, so that no autoscaler sees a zero.
func (t *Telemetry) Queue(q *queue.Queue) error {
	var (
		gauges      []metric.Float64Observable
		instruments []metric.Observable
	)
	for _, m := range measure.QueueGauges {
		name, unit, help := describe(m)
		gauge, err := t.meter.Float64ObservableGauge(name, unit, help)
		if err != nil {
			return fmt.Errorf("oteladapter: %w", err)
		}
		gauges, instruments = append(gauges, gauge), append(instruments, gauge)
	}
	labels := metric.WithAttributes(attribute.String("queue", measure.Label(q.Name())))
	read := func(ctx context.Context, o metric.Observer) error {
		for i, value := range measure.ReadQueue(ctx, q) {
			o.ObserveFloat64(gauges[i], value, labels)
		}
		return nil
	}
	if _, err := t.meter.RegisterCallback(read, instruments...); err != nil {
		return fmt.Errorf("oteladapter: %w", err)
	}
	return nil
}

// histogram has one label. OpenTelemetry cannot read a histogram that is kept elsewhere, so it is
// given each time.
type histogram struct {
	instrument metric.Float64Histogram
	options    series.Table[string, []metric.RecordOption] // by the label's value
}

func newHistogram(meter metric.Meter, m measure.Metric, bounds []float64) (h *histogram, err error) {
	h = new(histogram)
	h.options.Make = func(value string) []metric.RecordOption {
		return []metric.RecordOption{labelled(m.Labels, []string{measure.Label(value)})}
	}
	h.options.Overflow = func(string) string { return measure.Other }
	name, unit, help := describe(m)
	h.instrument, err = meter.Float64Histogram(name, unit, help, metric.WithExplicitBucketBoundaries(bounds...))
	return h, err
}

func (h *histogram) record(ctx context.Context, label string, seconds float64) {
	h.instrument.Record(ctx, seconds, h.options.Get(label)...)
}

func (h *histogram) timer(label string) func(seconds float64) {
	return func(seconds float64) { h.record(context.Background(), label, seconds) }
}
