package record_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/scupper-go/scupper/internal/record"
	. "github.com/scupper-go/scupper/internal/testkit"
)

// stamp sets a header to the final status.
type stamp struct {
	name  string
	outer record.HeaderHook
}

func (s *stamp) SetHeaders(status int, h http.Header) {
	h.Set(s.name, strconv.Itoa(status))
	if s.outer != nil {
		s.outer.SetHeaders(status, h)
	}
}

func stamped(name string, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w, rec := record.Track(w)
		s := &stamp{name: name}
		s.outer = rec.BeforeHeaders(s)
		defer rec.EndHook(w, s.outer)
		next(w, r)
	}
}

func TestHooksSetHeadersHoweverTheResponseBegins(t *testing.T) {
	for name, answer := range map[string]func(http.ResponseWriter){
		"nothing": func(http.ResponseWriter) {},
		"status":  func(w http.ResponseWriter) { w.WriteHeader(404) },
		"write":   func(w http.ResponseWriter) { Must(w.Write([]byte("a"))) },
		"string":  func(w http.ResponseWriter) { Must(io.WriteString(w, "a")) },
		"copy":    func(w http.ResponseWriter) { Must(io.Copy(w, io.LimitReader(strings.NewReader("ab"), 1))) },
		"flush":   func(w http.ResponseWriter) { w.(http.Flusher).Flush() },
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(stamped("Outer", stamped("Inner", func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(http.StatusEarlyHints)
				Equal(t, "headers on a 103", len(w.Header()), 0)
				answer(w)
			})))
			defer server.Close()
			response := Must(server.Client().Get(server.URL))
			defer response.Body.Close()
			Equal(t, "outer", response.Header.Get("Outer"), strconv.Itoa(response.StatusCode))
			Equal(t, "inner", response.Header.Get("Inner"), strconv.Itoa(response.StatusCode))
		})
	}
}
