package scupper

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/textproto"
	"os"
	"slices"
	"strings"
)

// WriteProxyError is an ErrorHandler for [net/http/httputil.ReverseProxy]. Its status says whose
// fault an error is, so that clients and outer guards judge it rightly:
//
//   - A [Rejection] by the proxy's transport is passed on, as by [WriteError].
//   - A body over the limit of [http.MaxBytesReader] is 413, one that stalls is 408, and a request
//     that is too malformed to forward is 400.
//   - A request whose client has gone is 499.
//   - A timeout is 504.
//   - Anything else, such as an upstream that is down or answers with nonsense, is 502.
//
// The text of err is neither sent nor logged.
func WriteProxyError(w http.ResponseWriter, r *http.Request, err error) {
	if RecordOf(w).Status() == http.StatusSwitchingProtocols { // the connection no longer speaks HTTP
		return
	}
	_, refused := errors.AsType[*Rejection](err)
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	text := reasonText{status: http.StatusBadGateway, detail: "The upstream server gave no valid answer."}
	switch {
	case tooLarge:
		text = reasonText{status: http.StatusRequestEntityTooLarge, detail: "The request's body is too large."}
	case r.Body != nil && uploadStalled(r, err):
		text = reasonText{status: http.StatusRequestTimeout, detail: "The request's body did not arrive in time."}
	case anyInChain(err, isMalformedRequest), r.ContentLength < 0 && isMalformedTrailer(err):
		text = reasonText{status: http.StatusBadRequest, detail: "The request is malformed."}
	case refused, r.Context().Err() == context.Canceled:
		WriteError(w, r, err)
		return
	case r.Context().Err() == context.DeadlineExceeded, anyInChain(err, isTimeout):
		WriteError(w, r, context.DeadlineExceeded)
		return
	}
	writeFailure(w, r, text)
}

// uploadStalled reports whether err is a timeout in reading from r's client, and not from the upstream.
func uploadStalled(r *http.Request, err error) bool {
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return false
	}
	local, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	return !anyInChain(err, func(err error) bool {
		op, ok := err.(*net.OpError) //nolint:errorlint // The caller walks the chain.
		// A failed "readfrom" only passes on the error of the body that was being sent.
		return ok && op.Op != "readfrom" && (local == nil || op.Source == nil || op.Source.String() != local.String())
	})
}

func isTimeout(err error) bool {
	timeout, ok := err.(interface{ Timeout() bool })
	return ok && timeout.Timeout()
}

// isMalformedRequest looks at the start of a message, since net/http gives these errors no type
// and the rest may quote the upstream.
func isMalformedRequest(err error) bool {
	text := err.Error()
	return slices.ContainsFunc(malformedRequestStarts, func(start string) bool { return strings.HasPrefix(text, start) })
}

var malformedRequestStarts = []string{
	// A chunked body.
	"malformed chunked encoding", "chunked encoding contains", "chunked line ends", "invalid CR in chunked line",
	"empty hex number for chunk length", "invalid byte in chunk length", "http chunk length too large",
	"header line too long", "http: suspiciously long trailer",
	// An HTTP/2 body that is not as long as it said.
	"request declared a Content-Length", "sender tried to send more than declared Content-Length",
	// What the server accepts, but the proxy or its transport will not send.
	"client tried to switch to invalid protocol", "invalid Upgrade request header", "http2: invalid Upgrade request header",
	"net/http: invalid header ", "net/http: invalid trailer ", "net/http: can't write control character",
}

// isMalformedTrailer reports whether err is from the client's trailer. The transport wraps the
// same error when it is from the upstream's header.
func isMalformedTrailer(err error) bool {
	_, ok := err.(textproto.ProtocolError) //nolint:errorlint // Wrapping is what tells the two apart.
	return ok
}

func anyInChain(err error, test func(error) bool) bool {
	for ; err != nil; err = errors.Unwrap(err) {
		if test(err) {
			return true
		}
	}
	return false
}
