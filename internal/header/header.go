// Package header reads and writes the HTTP header values that guards share.
package header

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

// StatusClientClosed is nginx's status for a request whose client has gone.
const StatusClientClosed = 499

// smallNumbers has four digits for each number up to an hour's seconds, so that most waits need no allocation.
var smallNumbers = func() string {
	var digits []byte
	for n := range 3601 {
		digits = append(digits, strconv.Itoa(10000 + n)[1:]...)
	}
	return string(digits)
}()

// Decimal returns n as text.
func Decimal(n int64) string {
	if n > 0 && n < int64(len(smallNumbers)/4) {
		return strings.TrimLeft(smallNumbers[4*n:4*n+4], "0")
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
