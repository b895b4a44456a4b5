package scupper

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/scupper-go/scupper/internal/header"
	"github.com/scupper-go/scupper/internal/record"
	"github.com/scupper-go/scupper/internal/rpc"
)

// usualProblems are built once, so that a refusal need not allocate its body.
var usualProblems = func() (bodies [reasonCount][]byte) {
	for reason, text := range reasons {
		bodies[reason] = problem(text)
	}
	return bodies
}()

// problem returns an RFC 9457 body. Its texts are plain ASCII, for which Go's
// quoting and JSON's agree.
func problem(text reasonText) []byte {
	title := http.StatusText(text.status)
	if text.status == header.StatusClientClosed {
		title = "Client Closed Request"
	}
	body := fmt.Appendf(nil, `{"title":%q,"status":%d,"detail":%q`, title, text.status, text.detail)
	if text.name != "" {
		body = fmt.Appendf(body, `,"reason":%q`, text.name)
	}
	return append(body, "}\n"...)
}

// ServeHTTP writes the default response to a refused request: the status,
// Retry-After rounded up to whole seconds, Cache-Control: no-store and an
// RFC 9457 body that gives the reason but not the guard. Headers already set,
// such as those for CORS, stay.
//
// A gRPC, gRPC-Web or Connect call gets an error of its own protocol instead:
// RESOURCE_EXHAUSTED for 429 and UNAVAILABLE for 503, with retry pushback.
func (rej *Rejection) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reason := rej.Reason.known()
	status, body := reasons[reason].status, usualProblems[reason]
	if rej.Status != status && rej.Status >= 400 && rej.Status <= 599 {
		status = rej.Status
		body = problem(reasonText{reasons[reason].name, status, reasons[reason].detail})
	}
	if protocol := rpc.ProtocolOf(r); protocol != rpc.None {
		failure := rpc.Failure{Code: rpc.RefusalCode(status), Message: reasons[reason].message(), Pushback: rpc.Pushback(rej.RetryAfter)}
		failCall(w, r, protocol, failure, rej.RetryAfter)
		return
	}
	writeProblem(w, r, status, body, rej.RetryAfter)
}

// WriteError answers a request that failed with err. A [Rejection] in err's
// chain, say from an outgoing call, is passed on with its Retry-After and noted
// on the request's [Record], so that outer guards do not take it for a fault of
// the handler. It gets the default response: no guard's Options.Reject is called.
//
// Any other error becomes 499 if r's own context was cancelled, as when the client
// has gone, 504 if it is a missed deadline, and otherwise 500. The text of err is
// never sent. A gRPC or Connect call gets CANCELLED, DEADLINE_EXCEEDED or INTERNAL.
func WriteError(w http.ResponseWriter, r *http.Request, err error) {
	// These may describe the answer that the handler was about to give.
	for _, name := range [...]string{"Content-Length", "Content-Disposition", "Etag", "Last-Modified"} {
		delete(w.Header(), name)
	}
	if rej, ok := errors.AsType[*Rejection](err); ok && rej != nil {
		RecordOf(w).SetRejection(rej)
		rej.ServeHTTP(w, r)
		return
	}
	text := reasonText{status: http.StatusInternalServerError, detail: "The request failed."}
	switch {
	case r.Context().Err() == context.Canceled:
		text = reasonText{status: header.StatusClientClosed, detail: "The request was cancelled."}
	case errors.Is(err, context.DeadlineExceeded):
		text = reasonText{status: http.StatusGatewayTimeout, detail: "The request ran out of time."}
	}
	writeFailure(w, r, text)
}

// writeFailure answers a request that failed, and was not refused.
func writeFailure(w http.ResponseWriter, r *http.Request, text reasonText) {
	if protocol := rpc.ProtocolOf(r); protocol != rpc.None {
		failCall(w, r, protocol, rpc.Failure{Code: rpc.ErrorCode(text.status), Message: text.message()}, 0)
		return
	}
	writeProblem(w, r, text.status, problem(text), 0)
}

func writeProblem(w http.ResponseWriter, r *http.Request, status int, body []byte, retryAfter time.Duration) {
	h := w.Header()
	values := header.Values("application/problem+json", "no-store", header.Decimal(header.Seconds(retryAfter)))
	h["Content-Type"], h["Cache-Control"] = values[0:1:1], values[1:2:2]
	if retryAfter > 0 {
		h["Retry-After"] = values[2:]
	}
	header.SkipUpload(h, r)
	w.WriteHeader(status)
	_, _ = w.Write(body) // a client that has gone needs no answer
}

// message returns the text of a call's error, which has no field for the reason.
func (text reasonText) message() string {
	if text.name == "" {
		return text.detail
	}
	return text.name + ": " + text.detail
}

// failCall ends a gRPC or Connect call, whose response may have begun.
func failCall(w http.ResponseWriter, r *http.Request, protocol rpc.Protocol, failure rpc.Failure, retryAfter time.Duration) {
	rec := record.Of(w)
	if begun := rec.Protocol(); begun != rpc.None {
		failure.End(w, begun)
		return
	}
	rec.Facts().Expect(w, r)
	h := w.Header()
	h["Cache-Control"] = header.Values("no-store")
	if retryAfter > 0 {
		h["Retry-After"] = header.Number(header.Seconds(retryAfter))
	}
	header.SkipUpload(h, r)
	failure.Write(w, r, protocol)
}
