package rpc

import (
	"net/http"
	"strconv"
	"time"
)

// statusKeys are the places in a header map where handlers put a call's status. The map does not
// normalise a key that has a prefix.
var statusKeys = [...]string{"Grpc-Status", http.TrailerPrefix + "Grpc-Status", http.TrailerPrefix + "grpc-status", "grpc-status"}

// CodeIn returns the code in a response's headers or trailers, if there is one.
func CodeIn(h http.Header) (Code, bool) {
	for _, key := range &statusKeys {
		if value := first(h[key]); value != "" {
			return parseCode(value), true
		}
	}
	return OK, false
}

func parseCode(text string) Code {
	n, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return Unknown
	}
	return Code(n).known()
}

// Status returns the HTTP status by which to judge a call, given its headers or trailers. It is 200
// until the call has said how it ended.
func (f *Frames) Status(h http.Header) int {
	if f.ended {
		return f.code.Status()
	}
	code, _ := CodeIn(h)
	return code.Status()
}

// Answering returns the protocol of a response to r that has frames, or else None.
func Answering(r *http.Request, response *http.Response) Protocol {
	if r.Method != http.MethodPost || response.StatusCode != http.StatusOK {
		return None
	}
	if p := ProtocolIn(response.Header); p.Framed() {
		return p
	}
	return None
}

// StatusOf returns the HTTP status by which to judge a response to r, as far as its headers say.
func StatusOf(r *http.Request, response *http.Response) int {
	if Answering(r, response) == None {
		return response.StatusCode
	}
	code, _ := CodeIn(response.Header)
	return code.Status()
}

const pushbackHeader = "Grpc-Retry-Pushback-Ms"

// PushbackIn returns how long a response's headers ask a client to wait, and whether it may retry at all.
func PushbackIn(h http.Header) (wait time.Duration, mayRetry bool) {
	if h[pushbackHeader] == nil {
		return 0, true
	}
	ms, err := strconv.ParseInt(first(h[pushbackHeader]), 10, 32)
	if err != nil || ms < 0 {
		return 0, false
	}
	return time.Duration(ms) * time.Millisecond, true
}
