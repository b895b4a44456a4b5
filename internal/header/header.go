// Package header reads and writes the HTTP header values that guards share.
//
// The slices that it returns or assigns are shared between responses. They have
// no spare capacity, so Header.Add copies them and Header.Set replaces them.
package header

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

// StatusClientClosed is nginx's status for a request whose client has gone.
const StatusClientClosed = 499

// SniffLen is how much of a body net/http takes through Write before it uses sendfile.
const SniffLen = 512

// smallNumbers covers waits of up to two minutes without allocating.
var smallNumbers = func() (values [121][1]string) {
	for n := range values {
		values[n][0] = strconv.Itoa(n)
	}
	return values
}()

// Number returns n as a header's values.
func Number(n int64) []string {
	if n >= 0 && n < int64(len(smallNumbers)) {
		return smallNumbers[n][:]
	}
	return []string{strconv.FormatInt(n, 10)}
}

// Seconds rounds d up to whole seconds.
func Seconds(d time.Duration) int64 {
	if d <= 0 {
		return 0
	}
	return int64((d-1)/time.Second) + 1
}

var closeConnection = []string{"close"}

// SkipUpload lets the response to r leave without waiting for r's body. The
// HTTP/1 server reads an unread body before it sends any header, unless the
// connection is to close.
func SkipUpload(response http.Header, r *http.Request) {
	if r.ProtoMajor == 1 && r.ContentLength != 0 {
		response["Connection"] = closeConnection
	}
}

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
