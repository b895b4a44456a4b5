// Package policy describes how a service is protected: its limits, timeouts,
// priorities and caps, for the whole service, for each route and for each host
// that it calls. Package stack puts a policy into effect.
//
// A [Policy] is a Go value, or is read from a YAML or JSON file by [Load]:
//
//	clients: {header: X-Forwarded-For, trusted: [10.0.0.0/8]}
//	limit: 20/s burst 40
//	timeout: 2s
//	routes:
//	  GET /search: {limit: 10/s burst 15, concurrency: 20}
//	  POST /checkout: {priority: critical, timeout: 3s}
//
// [Policy.Check] and [Policy.CheckRoutes] find its mistakes, [Policy.Resolve] works
// out what each route and host inherits, and [Watch] follows the file as it changes.
package policy
