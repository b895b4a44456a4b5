package breaker

import (
	"net/http"

	"github.com/scupper-go/scupper/internal/rpc"
)

// ranOutOfOwnTime reports whether a gRPC or Connect call missed a deadline that its client chose. Such a
// deadline travels in a header, so the request's context may know nothing of it.
func ranOutOfOwnTime(r *http.Request, status int) bool {
	return status == http.StatusGatewayTimeout && rpc.HasTimeout(r)
}

// endWith judges a call by the status that r was finally given, which for gRPC may follow a 200.
func (call *call) endWith(r *http.Request, status int, stream bool) {
	switch {
	case call.circuit == nil:
	case !ranOutOfOwnTime(r, status):
		call.end(r.Context(), status, nil)
	case stream: // a deadline is how many streams are meant to end
		call.report(success)
	case call.circuit.policy.IsFailure(status, nil):
		call.report(expired)
	default:
		call.report(success)
	}
}

// beginWith judges the status with which the response to r begins. It reports whether the call has gone
// well so far, and so is still to be ended.
func (call *call) beginWith(r *http.Request, status int) bool {
	if ranOutOfOwnTime(r, status) {
		call.endWith(r, status, false)
		return false
	}
	return call.begin(r.Context(), status)
}
