// Package header reads and writes the HTTP header values that guards share.
package header

import (
	"net/http"
	"strconv"
	"time"
)

// StatusClientClosed is nginx's status for a request whose client has gone.
const StatusClientClosed = 499

// smallNumbers covers waits of up to two minutes without allocating.
var smallNumbers = func() (texts [121]string) {
	for n := range texts {
		texts[n] = strconv.Itoa(n)
	}
	return texts
}()

// Decimal returns n as text.
func Decimal(n int64) string {
	if n >= 0 && n < int64(len(smallNumbers)) {
		return smallNumbers[n]
	}
	return strconv.FormatInt(n, 10)
}

// Number returns n as the values of one response's header.
func Number(n int64) []string { return Values(Decimal(n)) }

// Seconds rounds d up to whole seconds.
func Seconds(d time.Duration) int64 {
	if d <= 0 {
		return 0
	}
	return int64((d-1)/time.Second) + 1
}

// SkipUpload lets the response to r leave without waiting for r's body. The
// HTTP/1 server reads an unread body before it sends any header, unless the
// connection is to close.
func SkipUpload(response http.Header, r *http.Request) {
	if r.ProtoMajor == 1 && r.ContentLength != 0 {
		response["Connection"] = Values("close")
	}
}
