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
func (v *visit) serve(w http.ResponseWriter, e *entry, now time.Duration, cacheStatus []string, cause string) {
	if v.optedIn {
		if outer := outerWriter(w); outer != nil {
			outer.hidden = cause
		}
	}
	e.describe(w.Header(), now, cacheStatus)
	w.WriteHeader(http.StatusOK)
	if v.request.Method != http.MethodHead {
		_, _ = w.Write(e.body) // a client that has gone needs no answer
	}
	v.ladder.servedStale(cause)
}

func (v *visit) response(e *entry, now time.Duration, cacheStatus []string, cause string) *http.Response {
	response := &http.Response{
		Status: "200 OK", StatusCode: http.StatusOK, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: http.Header{}, Body: http.NoBody, ContentLength: int64(len(e.body)), Request: v.request,
	}
	if e.describe(response.Header, now, cacheStatus); v.request.Method != http.MethodHead {
		response.Body = io.NopCloser(bytes.NewReader(e.body))
	}
	v.ladder.servedStale(cause)
	return response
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
	if earlier := h["Cache-Status"]; earlier != nil {
		cacheStatus = slices.Concat(earlier, cacheStatus)
	}
	h["Age"], h["Cache-Status"] = header.Number(int64((now-e.born)/time.Second)), cacheStatus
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
