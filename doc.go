// Package scupper holds what the guards of this module share. A guard is a
// net/http middleware or client wrapper that keeps a service useful while it is
// flooded or while a dependency fails. Each lives in its own package:
//
//   - [github.com/scupper-go/scupper/ratelimit]: how often one identity may ask
//   - [github.com/scupper-go/scupper/shed]: overload, deadlines and draining
//   - [github.com/scupper-go/scupper/bulkhead]: how much may run at once
//   - [github.com/scupper-go/scupper/breaker]: whether a dependency is worth calling
//   - [github.com/scupper-go/scupper/retry]: whether and when to ask again
//   - [github.com/scupper-go/scupper/degrade]: what to serve instead
//   - [github.com/scupper-go/scupper/queue]: bounded background work
//
// Every guard takes [Options], refuses with a [Rejection], and reports an
// [Event] to an [Observer]. Guards in one [Chain] learn what the others did to
// a request from its [Record].
//
// # The order of a stack
//
// Incoming, outermost first: metrics, drainer, deadlines, shedder, limit by address,
// ladder, authentication, Shedder.Rank, limit by identity, the route's stale cache,
// breaker and bulkhead, handler.
//
// Outgoing: stale cache, retry, deadlines, rate limit, breaker, bulkhead, transport.
package scupper
