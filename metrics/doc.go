// Package metrics exports scupper's events, and a server's requests, to
// Prometheus.
//
// Give a [Metrics] to guards and stores as their Observer, and put its Handler
// outermost. Labels come only from configuration and fixed sets, and each metric
// has a cap on its series, so nothing that a client sends can grow them.
package metrics
