// Package oteladapter reports scupper's decisions to OpenTelemetry: the same metrics as package
// metrics gives to Prometheus, and on the active span the guard, rule, reason and time waited.
//
// Give a [Telemetry] to a stack as its Config.Metrics. Without a stack, give it to guards and stores
// as their Observer, and put its Handler outside them. No client's key reaches a span or a metric.
package oteladapter
