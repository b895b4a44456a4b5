// Package retry asks again when that is safe and likely to help, within a budget
// that keeps retries from multiplying an outage.
//
// [Retrier.Transport] retries HTTP calls, and [Retrier.Do] any function. Put the
// Transport outside a breaker and a bulkhead, so that each attempt passes them.
package retry
