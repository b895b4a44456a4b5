package header

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

// RetryAttempt marks a request as a retry. Its value counts them from 1.
const RetryAttempt = "Retry-Attempt"

// IsRetry reports whether a client or a proxy has marked a request as a retry.
func IsRetry(h http.Header) bool {
	above := func(name string, first int) bool {
		values := h[name]
		if len(values) == 0 {
			return false
		}
		n, _ := strconv.Atoi(strings.TrimSpace(values[0]))
		return n > first
	}
	return above(RetryAttempt, 0) || above("X-Envoy-Attempt-Count", 1) || above("Grpc-Previous-Rpc-Attempts", 0)
}

// longestWait stands for any number of seconds too large for a Duration.
const longestWait = 100 * 365 * 24 * time.Hour

// RetryAfter reads a response's Retry-After, in seconds or as a date. A date is
// measured from the response's Date if it has one, which cancels clock skew. It
// reports false for a missing or malformed value.
func RetryAfter(h http.Header, now time.Time) (time.Duration, bool) {
	value := strings.TrimSpace(h.Get("Retry-After"))
	if value == "" {
		return 0, false
	}
	// The grammar has no fractions, but some servers send them.
	if strings.Trim(value, "0123456789.") == "" && strings.Count(value, ".") <= 1 && value != "." {
		seconds, _ := strconv.ParseFloat(value, 64) // can only overflow, to +Inf
		return time.Duration(min(seconds, longestWait.Seconds()) * float64(time.Second)), true
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0, false
	}
	if sent, err := http.ParseTime(h.Get("Date")); err == nil {
		now = sent
	}
	return min(max(until.Sub(now), 0), longestWait), true
}
