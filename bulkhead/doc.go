// Package bulkhead caps how much runs at once, so that one slow route, tenant or
// dependency cannot take every goroutine and connection.
//
// A [Bulkhead] has an overall cap, which it shares fairly among clients and hosts. It may also have
// a queue, a compartment for each key, and a cap across the fleet. [Bulkhead.Handler] guards a
// server, [Bulkhead.Transport] a client, and [Bulkhead.Acquire] anything else.
package bulkhead
