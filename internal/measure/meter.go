// Package measure counts events and requests for the exporters to Prometheus and OpenTelemetry. It
// links neither.
package measure

import (
	"context"
	"fmt"
	"slices"

	"github.com/scupper-go/scupper/internal/memo"
	"github.com/scupper-go/scupper/keyfunc"
)

// Config configures a [Meter].
type Config struct {
	Route  keyfunc.Func
	Bounds []float64 // of the buckets in Meter.Durations

	// StoreTimer returns what records the times of one store's calls.
	StoreTimer func(store string) func(seconds float64)

	// TimeRequest, if set, is given each request's time, for an exporter that must keep its own histogram.
	TimeRequest func(ctx context.Context, route string, seconds float64)
}

// Meter holds the counts. It is safe for concurrent use.
type Meter struct {
	route       *memo.Func
	timeRequest func(context.Context, string, float64)
	eventMetrics
	requestMetrics
}

// New returns a Meter.
func New(config Config) *Meter {
	m := &Meter{route: memo.NewFunc(config.Route), timeRequest: config.TimeRequest}
	m.eventMetrics.define(config.StoreTimer)
	m.requestMetrics.define(config.Bounds)
	return m
}

// StoreBounds are the bounds of the buckets of [StoreDuration].
var StoreBounds = []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25}

// Bounds checks an exporter's Config.Buckets, and returns the bounds of the buckets of [RequestDuration].
func Bounds(buckets []float64) ([]float64, error) {
	if buckets == nil {
		return []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10}, nil
	}
	for i := 1; i < len(buckets); i++ {
		if !(buckets[i] > buckets[i-1]) {
			return nil, fmt.Errorf("Config.Buckets[%d] is not above the one before", i)
		}
	}
	return slices.Clone(buckets), nil
}
