package shed

import (
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	envoyExpected  = "X-Envoy-Expected-Rq-Timeout-Ms" // from Envoy to a service
	envoyUpstream  = "X-Envoy-Upstream-Rq-Timeout-Ms" // from a caller to Envoy
	grpcTimeout    = "Grpc-Timeout"
	connectTimeout = "Connect-Timeout-Ms"

	// longestBudget is as good as none. In milliseconds it fits gRPC's 8 digits.
	longestBudget = 24 * time.Hour
)

var grpcUnits = map[byte]time.Duration{
	'H': time.Hour, 'M': time.Minute, 'S': time.Second, 'm': time.Millisecond, 'u': time.Microsecond, 'n': time.Nanosecond,
}

// timeoutIn returns the timeout in the named header, or NoDeadline if it is missing or malformed.
func timeoutIn(h http.Header, name string) time.Duration {
	if len(h[name]) == 0 {
		return NoDeadline
	}
	digits, unit := strings.TrimSpace(h[name][0]), time.Millisecond
	if last := len(digits) - 1; name == grpcTimeout && last >= 0 {
		digits, unit = digits[:last], grpcUnits[digits[last]]
	}
	n, err := strconv.ParseUint(digits, 10, 63)
	if err != nil || unit == 0 || n > uint64(longestBudget/unit) || n == 0 && name != grpcTimeout { // to Envoy, 0 is no timeout
		return NoDeadline
	}
	return time.Duration(n) * unit
}

// shorter returns the lesser of two budgets, either of which may be NoDeadline.
func shorter(a, b time.Duration) time.Duration {
	if a == NoDeadline || b != NoDeadline && b < a {
		return b
	}
	return a
}

// shortenByHeaders returns the least of budget and the timeouts in h that cover a whole response.
func shortenByHeaders(budget time.Duration, h http.Header) time.Duration {
	return shorter(budget, shorter(timeoutIn(h, envoyUpstream), timeoutIn(h, grpcTimeout)))
}

// withBudget returns a copy of r that announces how much time it has. Envoy's header replaces
// the route's timeout even if that is shorter, so it is lowered but never added.
func withBudget(r *http.Request, left time.Duration) *http.Request {
	ms := strconv.FormatInt(max(1, shortenByHeaders(min(left, longestBudget), r.Header).Milliseconds()), 10)
	h := make(http.Header, len(r.Header)+1)
	maps.Copy(h, r.Header)
	delete(h, envoyExpected) // a proxy's copy of the incoming one
	h[grpcTimeout] = []string{ms + "m"}
	if timeoutIn(h, envoyUpstream) != NoDeadline {
		h[envoyUpstream] = []string{ms}
	}
	r = r.WithContext(r.Context())
	r.Header = h
	return r
}
