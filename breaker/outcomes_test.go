package breaker_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/scupper-go/scupper/breaker"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/retry"
)

func TestWhichErrorsCount(t *testing.T) {
	for err, want := range map[error]breaker.State{
		fmt.Errorf("user: %w", sql.ErrNoRows):   breaker.StateClosed,
		retry.Permanent(errDown):                breaker.StateClosed,
		errors.New("http: invalid Host header"): breaker.StateOpen,
	} {
		with(t, err.Error(), breaker.Config{}, func(r rig) {
			r.calls(20, 0, err)
			r.is(want)
		})
	}
}

func TestSettingAWindowChangesNoRule(t *testing.T) {
	for _, config := range []breaker.Config{{}, {WindowCalls: 40}, {WindowTime: time.Minute}, {WindowCalls: 40, WindowTime: 10 * sec}} {
		with(t, "", config, func(r rig) {
			r.calls(100, 10*ms, nil)
			r.calls(9, 200*ms, errDown)
			r.is(breaker.StateClosed)
			r.calls(1, 200*ms, errDown)
			r.is(breaker.StateOpen)
		})
	}
}

func TestABlipDoesNotOpenItLater(t *testing.T) {
	with(t, "", breaker.Config{}, func(r rig) {
		r.calls(15, 0, errDown)
		time.Sleep(5 * sec)
		r.is(breaker.StateClosed)
	})
}

func TestBodiesThatBreakOffOnRealServers(t *testing.T) {
	for name, test := range map[string]struct {
		contentType string
		cut, opens  bool
	}{"cut": {"text/plain", true, true}, "stalled": {"text/plain", false, true}, "event stream": {"text/event-stream", false, false}} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Type", test.contentType)
				w.(http.Flusher).Flush()
				if test.cut {
					panic(http.ErrAbortHandler)
				}
				<-r.Context().Done()
			}))
			defer server.Close()
			b := Must(breaker.New(breaker.Config{OpenFor: time.Hour}))
			client := &http.Client{Transport: b.Transport(nil), Timeout: sec}
			Parallel(25, func(int) {
				if response, err := client.Get(server.URL); err == nil {
					_, _ = io.ReadAll(response.Body)
					_ = response.Body.Close()
				}
			})
			Equal(t, "opened", len(b.Stats().NotClosed) == 1, test.opens)
		})
	}
}

func TestProbesWaitForTheBodyOnceOneHasBrokenOff(t *testing.T) {
	for via, call := range map[string]func(b *breaker.Breaker, body io.Reader){
		"Transport": func(b *breaker.Breaker, body io.Reader) {
			response, err := b.Transport(RoundTripper(func(*http.Request) (*http.Response, error) {
				return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(body)}, nil
			})).RoundTrip(Request("GET http://a.test/"))
			if err == nil {
				_, _ = io.ReadAll(response.Body)
			}
		},
		"Handler": func(b *breaker.Breaker, body io.Reader) {
			Panics(func() {
				Serve(b.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
					w.WriteHeader(http.StatusOK)
					Must(io.Copy(w, body))
				})), Request("GET /"))
			})
		},
	} {
		with(t, via, breaker.Config{OpenFor: 5 * sec}, func(r rig) {
			for range 14 {
				call(r.Breaker, iotest.ErrReader(io.ErrUnexpectedEOF))
				time.Sleep(2 * sec)
			}
			Equal(r.t, "states", r.States(), "open half_open open")
			for range 5 {
				call(r.Breaker, strings.NewReader("whole"))
				time.Sleep(2 * sec)
			}
			Equal(r.t, "states", r.States(), "open half_open open half_open normal")
		})
	}
}

func TestLongKeysAreKeptShortAndApart(t *testing.T) {
	b, long := Must(breaker.New(breaker.Config{})), strings.Repeat("k", 1<<16)
	for i := range 3 {
		b.ForceOpen(long + strconv.Itoa(i))
	}
	_, err := b.Acquire(context.Background(), long+"1")
	Equal(t, "refused", err != nil, true)
	Equal(t, "state", b.State(long+"1"), breaker.StateForcedOpen)
	Equal(t, "circuits", b.Stats().Circuits, 3)
	for key := range b.Stats().NotClosed {
		Equal(t, "the key is short", len(key) < 100, true)
		b.Reset(key)
	}
	Equal(t, "state", b.State(long+"1"), breaker.StateClosed)
}

func TestHealthyCallsAllocateNothing(t *testing.T) {
	b, r := Must(breaker.New(breaker.Config{})), Request("GET http://a.test/")
	response := &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}
	transport := b.Transport(RoundTripper(func(*http.Request) (*http.Response, error) { return response, nil }))
	Equal(t, "allocations", testing.AllocsPerRun(1000, func() {
		_ = b.Do(context.Background(), "", func(context.Context) error { return nil })
		Must(transport.RoundTrip(r))
	}), 0)
}
