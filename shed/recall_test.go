package shed_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/shed"
)

// database is so many connections. A waiter leaves when its context ends.
type database chan struct{}

func (db database) query(ctx context.Context, takes time.Duration) error {
	select {
	case db <- struct{}{}:
		time.Sleep(takes)
		<-db
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// onset sends the first second of a flood at ten times the capacity of a pool, and returns the responses.
// after is given the outcome of each query, and before runs ahead of it.
func onset(s *shed.Shedder, method string, before func(http.ResponseWriter), after func(http.ResponseWriter, error)) []*httptest.ResponseRecorder {
	db := make(database, 10)
	h := s.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		before(w)
		after(w, db.query(r.Context(), 200*ms))
	}))
	responses := make([]*httptest.ResponseRecorder, 500)
	var running sync.WaitGroup
	for i := range responses {
		responses[i] = httptest.NewRecorder()
		responses[i].Header().Set("Access-Control-Allow-Origin", "*")
		running.Go(func() { h.ServeHTTP(responses[i], Request(method+" /search?q="+strconv.Itoa(i))) })
		time.Sleep(2 * ms)
	}
	running.Wait()
	return responses
}

func TestRecalledRequestGetsOnlyTheRefusal(t *testing.T) {
	for name, giveUp := range map[string]func(http.ResponseWriter){
		"silently":      func(http.ResponseWriter) {},
		"with an error": func(w http.ResponseWriter) { http.Error(w, "secret", http.StatusInternalServerError) },
		"with half an answer": func(w http.ResponseWriter) {
			_, _ = io.Copy(w, strings.NewReader("secret"))
			w.(http.Flusher).Flush()
		},
		"as a proxy does": func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				events := new(Events)
				s := Must(shed.New(shed.Config{Options: scupper.Options{Observer: events}}))
				responses := onset(s, "GET", func(w http.ResponseWriter) { w.Header().Set("Set-Cookie", "secret") }, func(w http.ResponseWriter, err error) {
					if err != nil {
						giveUp(w)
					}
				})
				var answered, reported uint64
				for _, w := range responses {
					if strings.Contains(w.Body.String(), `"recalled"`) {
						answered++
						Equal(t, "status", w.Code, 503)
						Equal(t, "the handler's", strings.Contains(w.Body.String()+w.Header().Get("Set-Cookie"), "secret"), false)
						Equal(t, "an outer header", w.Header().Get("Access-Control-Allow-Origin"), "*")
						Equal(t, "has Retry-After", w.Header().Get("Retry-After") != "", true)
					}
				}
				for _, e := range events.Of(scupper.EventRefused) {
					if e.Reason == scupper.ReasonRecalled {
						reported++
					}
				}
				stats := s.Stats()
				Equal(t, "many were recalled", answered > 50, true)
				Equal(t, "counted", stats.Recalled, answered)
				Equal(t, "reported", reported, answered)
				Equal(t, "in flight", stats.InFlight, 0)
			})
		})
	}
}

func TestOnlyUnansweredReadsAreRecalled(t *testing.T) {
	for name, test := range map[string]struct {
		method string
		before func(http.ResponseWriter)
		shadow bool
	}{
		"a write":          {method: "POST", before: func(http.ResponseWriter) {}},
		"a status is sent": {method: "GET", before: func(w http.ResponseWriter) { w.WriteHeader(200) }},
		"a byte is sent":   {method: "GET", before: func(w http.ResponseWriter) { _, _ = io.WriteString(w, "x") }},
		"shadow mode":      {method: "GET", before: func(http.ResponseWriter) {}, shadow: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := Must(shed.New(shed.Config{Options: scupper.Options{Shadow: test.shadow}}))
				onset(s, test.method, test.before, func(_ http.ResponseWriter, err error) {
					Equal(t, "cancelled", errors.Is(err, context.Canceled), false)
				})
				stats := s.Stats()
				Equal(t, "recalled", stats.Recalled, 0)
				Equal(t, "the flood was seen", stats.Refused+stats.ShadowRefused > 100, true)
			})
		})
	}
}
