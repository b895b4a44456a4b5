// Package header reads and writes the HTTP header values that guards share.
//
// The slices that it returns or assigns are shared between responses. They have
// no spare capacity, so Header.Add copies them and Header.Set replaces them.
package header

import (
	"net/http"
	"strconv"
	"time"
)

// StatusClientClosed is nginx's status for a request whose client has gone.
const StatusClientClosed = 499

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
