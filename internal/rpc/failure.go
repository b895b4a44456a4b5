package rpc

import (
	"encoding/binary"
	"net/http"
	"strconv"
	"strings"

	"github.com/scupper-go/scupper/internal/header"
)

// Failure is an error with which to end a call.
type Failure struct {
	Code     Code
	Message  string // plain ASCII with no quote, backslash or percent sign, so that no protocol escapes it
	Pushback string // empty for none
}

// ErrorCode returns the code for a call that failed, and was not refused, with the given HTTP status.
func ErrorCode(status int) Code {
	switch status {
	case http.StatusBadRequest:
		return InvalidArgument
	case http.StatusRequestEntityTooLarge:
		return ResourceExhausted
	case header.StatusClientClosed, http.StatusRequestTimeout:
		return Canceled
	case http.StatusGatewayTimeout:
		return DeadlineExceeded
	case http.StatusBadGateway, http.StatusServiceUnavailable:
		return Unavailable
	}
	return Internal
}

// Write answers r, which speaks p, with nothing but the failure. gRPC calls that a trailers-only response.
func (f Failure) Write(w http.ResponseWriter, r *http.Request, p Protocol) {
	h := w.Header()
	delete(h, "Trailer")
	if f.Pushback != "" {
		h[pushbackHeader] = header.Values(f.Pushback)
	}
	if p == ConnectUnary {
		h["Content-Type"] = header.Values("application/json")
		w.WriteHeader(f.Code.Status())
		_, _ = w.Write(f.appendJSON(nil)) // a client that has gone needs no answer
		return
	}
	mediaType, _, _ := strings.Cut(first(r.Header["Content-Type"]), ";")
	h["Content-Type"] = header.Values(strings.ToLower(strings.TrimSpace(mediaType)))
	if p == ConnectStream {
		w.WriteHeader(http.StatusOK)
		f.End(w, p)
		return
	}
	h["Grpc-Status"], h["Grpc-Message"] = header.Number(int64(f.Code)), header.Values(f.Message)
	w.WriteHeader(http.StatusOK)
}

// End ends a framed response that has begun.
func (f Failure) End(w http.ResponseWriter, p Protocol) {
	status := strconv.Itoa(int(f.Code))
	switch p {
	case ConnectStream:
		writeFrame(w, flagEndStream, append(f.appendJSON([]byte(`{"error":`)), '}'))
	case Web:
		writeFrame(w, flagTrailers, []byte("grpc-status: "+status+"\r\ngrpc-message: "+f.Message+"\r\n"))
	default:
		h := w.Header()
		h[http.TrailerPrefix+"Grpc-Status"], h[http.TrailerPrefix+"Grpc-Message"] = header.Values(status), header.Values(f.Message)
	}
}

func (f Failure) appendJSON(to []byte) []byte {
	return append(to, `{"code":"`+codes[f.Code.known()].name+`","message":"`+f.Message+`"}`...)
}

func writeFrame(w http.ResponseWriter, flags byte, payload []byte) {
	frame := append(make([]byte, 0, prefixLength+len(payload)), flags)
	frame = binary.BigEndian.AppendUint32(frame, uint32(len(payload)))
	_, _ = w.Write(append(frame, payload...)) // a client that has gone needs no answer
}
