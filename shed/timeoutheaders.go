package shed

import (
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	envoyExpected = "X-Envoy-Expected-Rq-Timeout-Ms" // from Envoy to a service
	envoyUpstream = "X-Envoy-Upstream-Rq-Timeout-Ms" // from a caller to Envoy
	grpcTimeout   = "Grpc-Timeout"

	// longestBudget is as good as none. In milliseconds it fits gRPC's 8 digits.
	longestBudget = 24 * time.Hour
)

var grpcUnits = map[byte]time.Duration{
	'H': time.Hour, 'M': time.Minute, 'S': time.Second, 'm': time.Millisecond, 'u': time.Microsecond, 'n': time.Nanosecond,
}

// shortenByHeaders returns the least of budget and those in h. It ignores any that
// is malformed.
func shortenByHeaders(budget time.Duration, h http.Header) time.Duration {
	for _, name := range [...]string{envoyExpected, envoyUpstream, grpcTimeout} {
		if len(h[name]) == 0 {
			continue
		}
		digits, unit := strings.TrimSpace(h[name][0]), time.Millisecond
		if last := len(digits) - 1; name == grpcTimeout && last >= 0 {
			digits, unit = digits[:last], grpcUnits[digits[last]]
		}
		n, err := strconv.ParseUint(digits, 10, 63)
		if err != nil || unit == 0 || n > uint64(longestBudget/unit) || n == 0 && name != grpcTimeout { // to Envoy, 0 is no timeout
			continue
		}
		if given := time.Duration(n) * unit; budget == NoDeadline || given < budget {
			budget = given
		}
	}
	return budget
}

// withBudget returns a copy of r that announces how much time it has.
func withBudget(r *http.Request, left time.Duration) *http.Request {
	ms := strconv.FormatInt(max(1, shortenByHeaders(min(left, longestBudget), r.Header).Milliseconds()), 10)
	h := make(http.Header, len(r.Header)+2)
	maps.Copy(h, r.Header)
	delete(h, envoyExpected) // a proxy's copy of the incoming one
	h[envoyUpstream], h[grpcTimeout] = []string{ms}, []string{ms + "m"}
	r = r.WithContext(r.Context())
	r.Header = h
	return r
}
