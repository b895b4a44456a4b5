package degrade

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/header"
)

// The causes of a stale response, which are the Rule of its event.
const (
	byLevel   = "level"
	byError   = "error"
	byRefusal = "refusal"
)

// serve sends a stale response.
func (v *visit) serve(e *entry, now time.Duration, cacheStatus []string, cause string) {
	status := v.present(e, v.writer.Header(), now, cacheStatus)
	v.writer.WriteHeader(status)
	if status == http.StatusOK && v.request.Method != http.MethodHead {
		_, _ = v.writer.Write(e.body) // a client that has gone needs no answer
	}
	v.ladder.servedStale(cause)
}

// response returns a stale response to an outgoing call.
func (v *visit) response(e *entry, now time.Duration, cacheStatus []string, cause string) *http.Response {
	response := &http.Response{Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Header: http.Header{}, Body: http.NoBody, Request: v.request}
	response.StatusCode = v.present(e, response.Header, now, cacheStatus)
	response.Status = "304 Not Modified"
	if response.StatusCode == http.StatusOK {
		response.Status, response.ContentLength = "200 OK", int64(len(e.body))
		if v.request.Method != http.MethodHead {
			response.Body = io.NopCloser(bytes.NewReader(e.body))
		}
	}
	v.ladder.servedStale(cause)
	return response
}

// present adds a stale response's headers to h, and returns its status.
func (v *visit) present(e *entry, h http.Header, now time.Duration, cacheStatus []string) int {
	e.describe(h, now, cacheStatus)
	if !e.heldBy(v.request.Header) {
		return http.StatusOK
	}
	delete(h, "Content-Length")
	delete(h, "Content-Type")
	delete(h, "Content-Encoding")
	return http.StatusNotModified
}

// describe adds the entry's headers to h, with its Age and a Cache-Status (RFC 9211).
func (e *entry) describe(h http.Header, now time.Duration, cacheStatus []string) {
	// One copy of all the values, since the caller may change them in place.
	values := make([]string, 0, len(e.header)+2)
	for i := range e.header {
		f, from := &e.header[i], len(values)
		if f.appended {
			values = append(values, h[f.name]...)
		}
		values = append(values, f.values...)
		h[f.name] = values[from:len(values):len(values)]
	}
	from := len(values)
	values = append(append(append(values, header.Decimal(int64((now-e.born)/time.Second))), h["Cache-Status"]...), cacheStatus...)
	h["Age"], h["Cache-Status"] = values[from:from+1:from+1], slices.Clip(values[from+1:])
}

// afterError returns the Cache-Status of an entry that stands in for a status, which
// is zero if there was none.
func (l *Ladder) afterError(status int) []string {
	text := `"` + l.base.Name + `"; fwd=stale`
	if status != 0 {
		text += "; fwd-status=" + strconv.Itoa(status)
	}
	return []string{text}
}

func (l *Ladder) servedStale(cause string) {
	l.stale.Add(1)
	if l.base.Observed() {
		l.base.Emit(scupper.Event{Kind: scupper.EventServedStale, Rule: cause})
	}
}
