package scupper_test

import (
	"bufio"
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/scupper-go/scupper"
	. "github.com/scupper-go/scupper/internal/testkit"
)

// foreign is another library's wrapper.
type foreign struct{ http.ResponseWriter }

func (f foreign) Unwrap() http.ResponseWriter { return f.ResponseWriter }

func TestRecordOnARealServer(t *testing.T) {
	for name, test := range map[string]struct {
		serve  func(http.ResponseWriter)
		status int
		stream bool
		body   string
	}{
		"nothing written": {func(http.ResponseWriter) {}, 0, false, ""},
		"write":           {func(w http.ResponseWriter) { Must(io.WriteString(w, "a")) }, 200, false, "a"},
		"copy":            {func(w http.ResponseWriter) { Must(io.Copy(w, io.LimitReader(strings.NewReader("ab"), 1))) }, 200, false, "a"},
		"early hints":     {func(w http.ResponseWriter) { w.WriteHeader(103); w.WriteHeader(404) }, 404, false, ""},
		"flush":           {func(w http.ResponseWriter) { w.(http.Flusher).Flush() }, 200, true, ""},
		"deadline": {func(w http.ResponseWriter) {
			if http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Hour)) == nil {
				w.WriteHeader(204)
			}
		}, 204, false, ""},
		"hijack": {func(w http.ResponseWriter) {
			if conn, _, err := w.(http.Hijacker).Hijack(); err == nil {
				Must(io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: test\r\n\r\nraw"))
				_ = conn.Close()
			}
		}, 101, true, "raw"},
	} {
		t.Run(name, func(t *testing.T) {
			records := make(chan *scupper.Record, 1)
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w, record := scupper.Track(foreign{w})
				test.serve(w)
				records <- record
			}))
			defer server.Close()
			response := Must(server.Client().Get(server.URL))
			defer response.Body.Close()
			Equal(t, "body", string(Must(io.ReadAll(response.Body))), test.body)
			Equal(t, "status sent", response.StatusCode, cmp.Or(test.status, 200))
			record := <-records
			Equal(t, "status", record.Status(), test.status)
			Equal(t, "stream", record.Stream(), test.stream)
		})
	}
}

func TestFlushedEventArrivesWhileTheHandlerRuns(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w, _ = scupper.Track(w)
		Must(io.WriteString(w, "data: 1\n"))
		_ = http.NewResponseController(foreign{w}).Flush()
		<-r.Context().Done()
	}))
	defer server.Close()
	response := Must(server.Client().Get(server.URL))
	defer response.Body.Close()
	Equal(t, "event", Must(bufio.NewReader(response.Body).ReadString('\n')), "data: 1\n")
}

// buffering holds back the status, as a compressing middleware does.
type buffering struct{ foreign }

func (buffering) WriteHeader(int) {}

func TestRecordsShareFactsButNotStatusAcrossAnotherWrapper(t *testing.T) {
	w, outer := scupper.Track(httptest.NewRecorder())
	_, same := scupper.Track(w)
	Equal(t, "adjacent guards share a record", same, outer)
	Equal(t, "found through Unwrap", scupper.RecordOf(foreign{w}), outer)

	outer.MarkStream()
	w, inner := scupper.Track(buffering{foreign{w}})
	w.WriteHeader(401)
	rej := new(scupper.Rejection)
	inner.SetRejection(rej)
	Equal(t, "stream", inner.Stream(), true)
	Equal(t, "refusal", outer.Rejection(), rej)
	Equal(t, "inner status", inner.Status(), 401)
	Equal(t, "outer status", outer.Status(), 0)
}

func TestNilRecordKnowsNothing(t *testing.T) {
	record := scupper.RecordOf(httptest.NewRecorder())
	record.MarkStream()
	Equal(t, "stream", record.Stream(), false)
	Equal(t, "status", record.Status(), 0)
}
