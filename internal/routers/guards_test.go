package routers

import (
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
)

func TestPathsOfOneRouteShareAQuota(t *testing.T) {
	everywhere(t, func(s *site) {
		var calls atomic.Int32
		s.start(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "call ", calls.Add(1)) })
		for i := range quota {
			s.answers(fmt.Sprint("/api/items/", i), 200, fmt.Sprint("call ", i+1))
		}
		Equal(s, "has Retry-After", s.answers(item, 429, "rate_limited").Get("Retry-After") != "", true)
		s.counted(s.pattern, 200, false, quota)
		s.counted(s.pattern, 429, true, 1)
		Equal(s, "calls", calls.Load(), quota)
	})
}

func TestStatusWithNoBodyOpensTheBreaker(t *testing.T) {
	everywhere(t, func(s *site) {
		s.start(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(500) })
		for range failures {
			s.answers(item, 500, "")
		}
		s.answers(item, 503, "breaker_open")
		s.counted(s.pattern, 500, false, failures)
	})
}

func TestStaleResponseReplacesErrorsAndRefusals(t *testing.T) {
	everywhere(t, func(s *site) {
		var calls atomic.Int32
		s.start(func(w http.ResponseWriter, _ *http.Request) {
			if calls.Add(1) > 1 {
				http.Error(w, "broken", 500)
				return
			}
			_, _ = io.WriteString(w, "kettle")
		})
		s.answers(item, 200, "kettle")
		for range failures + 1 {
			Equal(s, "has Cache-Status", s.answers(item, 200, "kettle").Get("Cache-Status") != "", true)
		}
		Equal(s, "calls", calls.Load(), 1+failures)
	})
}

func TestMissedDeadlineIs504(t *testing.T) {
	everywhere(t, func(s *site) {
		s.Parallel()
		s.budget = 300 * time.Millisecond // a request whose time runs out among the guards is refused instead
		s.start(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		if s.name == "gin" && s.place == outside { // the engine itself writes 200 for a silent handler
			s.answers(item, 200, "")
			return
		}
		s.answers(item, 504, "")
	})
}

func TestUnknownPathKeepsTheRoutersAnswer(t *testing.T) {
	everywhere(t, func(s *site) {
		s.start(OK)
		text := "404 page not found"
		if s.name == "echo" {
			text = `{"message":"Not Found"}`
		}
		s.answers("/api/nowhere", 404, text)
		if s.place == outside || s.place == root {
			s.counted(keyfunc.Unmatched, 404, false, 1)
		}
	})
}

func TestWriteDeadlineReachesTheConnection(t *testing.T) {
	everywhere(t, func(s *site) {
		s.start(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = fmt.Fprint(w, "error: ", http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Minute)))
		})
		s.answers(item, 200, "error: <nil>")
	})
}
