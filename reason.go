package scupper

import "net/http"

// Reason says why a guard refused. The set is fixed, so it is safe as a label.
type Reason uint8

// The reasons. The zero value is no reason: the work was not refused.
const (
	ReasonRateLimited      Reason = iota + 1 // the caller asked too often
	ReasonDenied                             // the caller's limit admits nothing
	ReasonCostTooHigh                        // one request costs more than the whole burst
	ReasonMissingKey                         // the request does not say who is asking
	ReasonAmbiguousKey                       // the request names more than one caller
	ReasonCeiling                            // all callers together asked too often
	ReasonPaused                             // a server asked us to wait
	ReasonStoreUnavailable                   // the store failed, and the policy is to refuse
	ReasonOverloaded                         // the process has more work than it can finish in time
	ReasonDeadline                           // the work cannot finish by its deadline
	ReasonDraining                           // the process is shutting down
	ReasonBulkheadFull                       // as much is running as may
	ReasonBreakerOpen                        // the dependency is failing
	ReasonRetryBudget                        // too many calls are being retried
	ReasonReadOnly                           // the service is taking no writes
	ReasonQueueFull                          // the queue takes no more jobs
	ReasonTooManyJobs                        // the caller has its share of a queue
	ReasonRecalled                           // the work had started, and was cancelled to relieve an overload
	ReasonKeyReused                          // the idempotency key was used for other work
	reasonCount
)

// reasonText is what a reason means to a client.
type reasonText struct {
	name   string
	status int
	detail string
}

var reasons = [reasonCount]reasonText{
	{"", http.StatusServiceUnavailable, "The service cannot take this request now."},

	ReasonRateLimited:      {"rate_limited", http.StatusTooManyRequests, "The rate limit is used up."},
	ReasonDenied:           {"denied", http.StatusTooManyRequests, "The rate limit allows no requests."},
	ReasonCostTooHigh:      {"cost_too_high", http.StatusTooManyRequests, "The request costs more than the rate limit ever allows at once."},
	ReasonMissingKey:       {"missing_key", http.StatusTooManyRequests, "The request does not identify its sender."},
	ReasonAmbiguousKey:     {"ambiguous_key", http.StatusTooManyRequests, "The request names several accounts, or its body is malformed or too large to check."},
	ReasonCeiling:          {"ceiling", http.StatusServiceUnavailable, "The service is at its request limit."},
	ReasonPaused:           {"paused", http.StatusServiceUnavailable, "A service that this one depends on asked it to wait."},
	ReasonStoreUnavailable: {"store_unavailable", http.StatusServiceUnavailable, "The service cannot reach its store now."},
	ReasonOverloaded:       {"overloaded", http.StatusServiceUnavailable, "The service is overloaded."},
	ReasonDeadline:         {"deadline", http.StatusServiceUnavailable, "The request cannot finish by its deadline."},
	ReasonDraining:         {"draining", http.StatusServiceUnavailable, "This instance is shutting down."},
	ReasonBulkheadFull:     {"bulkhead_full", http.StatusServiceUnavailable, "Too many such requests are in progress."},
	ReasonBreakerOpen:      {"breaker_open", http.StatusServiceUnavailable, "Something that this request needs is failing."},
	ReasonRetryBudget:      {"retry_budget", http.StatusServiceUnavailable, "Too many calls are being retried."},
	ReasonReadOnly:         {"read_only", http.StatusServiceUnavailable, "The service is read-only for now."},
	ReasonQueueFull:        {"queue_full", http.StatusServiceUnavailable, "Too much work is waiting."},
	ReasonTooManyJobs:      {"too_many_jobs", http.StatusTooManyRequests, "Too many earlier jobs have yet to finish."},
	ReasonRecalled:         {"recalled", http.StatusServiceUnavailable, "The service is overloaded, and stopped work on this request."},
	ReasonKeyReused:        {"key_reused", http.StatusUnprocessableEntity, "The idempotency key was used with another payload."},
}

// String returns the reason's name, such as "rate_limited".
func (r Reason) String() string { return reasons[r.known()].name }

// MarshalText returns the reason's name.
func (r Reason) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// Status returns the reason's usual HTTP status: 429 for "you asked too often",
// 503 for "we cannot right now", and 422 for [ReasonKeyReused].
func (r Reason) Status() int { return reasons[r.known()].status }

func (r Reason) known() Reason {
	if r >= reasonCount {
		return 0
	}
	return r
}
