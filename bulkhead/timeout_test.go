package bulkhead_test

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/bulkhead"
	. "github.com/scupper-go/scupper/internal/testkit"
)

func TestTimedOutWriteKeepsItsAnswer(t *testing.T) {
	for name, test := range map[string]struct {
		after  http.HandlerFunc
		status int
	}{
		"done after all": {func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(201) }, 201},
		"failed":         {func(w http.ResponseWriter, r *http.Request) { scupper.WriteError(w, r, r.Context().Err()) }, 504},
		"silent":         {func(http.ResponseWriter, *http.Request) {}, 504},
		"aborted":        {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, 504},
	} {
		synctest.Test(t, func(t *testing.T) {
			b := Must(bulkhead.New(bulkhead.Config{MaxConcurrent: 4}))
			h := b.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if lasting(time.Minute)(r.Context()) != nil {
					test.after(w, r)
				}
			}))
			var hogs sync.WaitGroup
			for range 4 {
				hogs.Go(func() {
					began := time.Now()
					w, want := Serve(h, Request("POST /")), test.status
					if time.Since(began) == time.Minute {
						want = 200
					}
					Equal(t, name+": status", w.Code, want)
					Equal(t, name+": Retry-After", w.Header().Get("Retry-After"), "")
				})
			}
			time.Sleep(ms)
			Equal(t, name+": another client's status", Serve(b.Handler(OK), from(1, Request("GET /"))).Code, 200)
			hogs.Wait()
			Equal(t, name+": recalled", b.Stats().Recalled, 1)
			idle(t, b)
		})
	}
}

func TestWritesAreTimedOutOnlyAsALastResort(t *testing.T) {
	for name, test := range map[string]struct {
		quick, others, timedOut int
		deaf                    bool
	}{
		"nobody else":                   {},
		"one is needed":                 {others: 1, timedOut: 1},
		"some finish":                   {quick: 1, others: 20},
		"the first ignores the timeout": {others: 20, deaf: true, timedOut: 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			b := Must(bulkhead.New(bulkhead.Config{MaxConcurrent: 8}))
			var calls sync.WaitGroup
			for i := range 8 {
				calls.Go(func() {
					err := b.Do(t.Context(), "hog", func(ctx context.Context) error {
						if test.deaf {
							ctx = context.WithoutCancel(ctx)
						}
						if i < test.quick {
							return lasting(900 * ms)(ctx)
						}
						return lasting(time.Minute)(ctx)
					})
					if err != nil && (!errors.Is(err, context.DeadlineExceeded) || ReasonOf(err) != 0) {
						t.Errorf("%s: %v is no timeout", name, err)
					}
				})
			}
			time.Sleep(ms)
			for i := range test.others {
				calls.Go(func() { _ = b.Do(t.Context(), address(i), lasting(20*ms)) })
			}
			calls.Wait()
			Equal(t, name, b.Stats().Recalled, uint64(test.timedOut))
			idle(t, b)
		})
	}
}
