package scupper_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/scupper-go/scupper"
	. "github.com/scupper-go/scupper/internal/testkit"
)

func TestEveryReasonHasAValidProblemBody(t *testing.T) {
	for reason := range scupper.Reason(40) {
		for _, status := range []int{0, 403, 7} {
			w := Serve(&scupper.Rejection{Guard: "private-name", Reason: reason, Status: status}, Request("GET /"))
			var body struct {
				Title, Detail, Reason string
				Status                int
			}
			Equal(t, "JSON error", json.Unmarshal(w.Body.Bytes(), &body), nil)
			want := reason.Status()
			if status == 403 {
				want = status
			}
			Equal(t, "status", w.Code, want)
			Equal(t, "status in the body", body.Status, want)
			Equal(t, "title", body.Title, http.StatusText(want))
			Equal(t, "reason", body.Reason, reason.String())
			Equal(t, "has a detail", body.Detail != "", true)
			Equal(t, "names the guard", strings.Contains(w.Body.String(), "private-name"), false)
			Equal(t, "Content-Type", w.Header().Get("Content-Type"), "application/problem+json")
			Equal(t, "Cache-Control", w.Header().Get("Cache-Control"), "no-store")
		}
	}
}

func TestRetryAfterIsRoundedUp(t *testing.T) {
	for wait, want := range map[time.Duration]string{
		0: "", 1: "1", 200 * time.Millisecond: "1", time.Second: "1", 5400 * time.Millisecond: "6", time.Hour: "3600", math.MaxInt64: "9223372037",
	} {
		Equal(t, "Retry-After", Serve(&scupper.Rejection{RetryAfter: wait}, Request("GET /")).Header().Get("Retry-After"), want)
	}
}

func TestAddingToARefusalsHeadersDoesNotChangeTheNext(t *testing.T) {
	rej := &scupper.Rejection{RetryAfter: time.Second}
	Serve(rej, Request("GET /")).Header().Add("Retry-After", "junk")
	rej.RetryAfter *= 2
	Equal(t, "Retry-After", Serve(rej, Request("GET /")).Header().Get("Retry-After"), "2")
}

func TestRefusalDoesNotWaitForAStalledUpload(t *testing.T) {
	server := httptest.NewServer(&scupper.Rejection{Reason: scupper.ReasonRateLimited})
	defer server.Close()
	for _, framing := range []string{"Content-Length: 100", "Transfer-Encoding: chunked"} {
		conn := Must(net.Dial("tcp", server.Listener.Addr().String()))
		_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
		Must(fmt.Fprintf(conn, "POST / HTTP/1.1\r\nHost: test\r\n%s\r\n\r\n", framing))
		Equal(t, "status", Must(http.ReadResponse(bufio.NewReader(conn), nil)).StatusCode, 429)
		_ = conn.Close()
	}
}

func TestWriteError(t *testing.T) {
	rej := &scupper.Rejection{Guard: "partner", Rule: "host", Reason: scupper.ReasonPaused, RetryAfter: 3 * time.Second}
	Equal(t, "text", rej.Error(), "scupper: refused by partner (host): paused, retry after 3s")
	for err, want := range map[error]int{
		fmt.Errorf("secret: %w", rej):                      503,
		fmt.Errorf("secret: %w", context.DeadlineExceeded): 504,
		errors.New("secret"):                               500,
	} {
		recorder := httptest.NewRecorder()
		w, record := scupper.Track(recorder)
		w.Header().Set("Content-Length", "1")
		scupper.WriteError(w, Request("GET /"), err)
		Equal(t, "status", recorder.Code, want)
		Equal(t, "noted as a refusal", record.Rejection() == rej, want == 503)
		Equal(t, "has Retry-After", recorder.Header().Get("Retry-After") == "3", want == 503)
		Equal(t, "Content-Length", recorder.Header().Get("Content-Length"), "")
		Equal(t, "leaks the error", strings.Contains(recorder.Body.String(), "secret"), false)
	}
}

func TestWriteErrorToAClientThatLeft(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	h := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { scupper.WriteError(w, r, context.Canceled) })
	Equal(t, "status if something else was cancelled", Serve(h, Request("GET /").WithContext(ctx)).Code, 500)
	cancel()
	w := Serve(h, Request("GET /").WithContext(ctx))
	Equal(t, "status", w.Code, 499)
	Equal(t, "has a title", strings.Contains(w.Body.String(), "Client Closed Request"), true)
}

func TestKindsAndReasonsMarshalAsNames(t *testing.T) {
	Equal(t, "JSON", string(Must(json.Marshal([]any{scupper.EventRefused, scupper.ReasonPaused}))), `["refused","paused"]`)
}

func TestEditingARefusalsHeadersDoesNotChangeTheNext(t *testing.T) {
	rej := &scupper.Rejection{RetryAfter: time.Second}
	for range 100 {
		for name, values := range Serve(rej, httptest.NewRequest("POST", "/", strings.NewReader("body"))).Header() {
			Equal(t, name+" is edited already", values[0] == "edited", false)
			values[0] = "edited"
		}
	}
}
