package retry_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/retry"
)

const (
	ms  = time.Millisecond
	sec = time.Second
)

var errDown = errors.New("down")

// failing answers with a status, and counts its calls.
type failing struct {
	status     int
	retryAfter string
	calls      atomic.Int64
}

func (f *failing) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.calls.Add(1)
	w.Header().Set("Retry-After", f.retryAfter)
	w.WriteHeader(f.status)
	_, _ = fmt.Fprintf(w, "attempt %q", r.Header.Get("Retry-Attempt"))
}

func get(ctx context.Context, transport http.RoundTripper, url string) (*http.Response, error) {
	return transport.RoundTrip(Must(http.NewRequestWithContext(ctx, "GET", url, nil)))
}

func bodyOf(response *http.Response) string {
	defer response.Body.Close()
	return string(Must(io.ReadAll(response.Body)))
}

func TestWhichStatusesAreRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for status, want := range map[int]string{200: "", 404: "", 501: "", 429: "2", 500: "2", 503: "2"} {
			response := Must(get(t.Context(), Must(retry.New(retry.Config{})).Transport(Direct(&failing{status: status})), "http://a.test/"))
			Equal(t, "status", response.StatusCode, status)
			Equal(t, "body", bodyOf(response), `attempt "`+want+`"`)
		}
	})
}

func TestWaitsObeyTheServerTheCapAndTheDeadline(t *testing.T) {
	for name, test := range map[string]struct {
		retryAfter  string
		deadline    time.Duration
		calls       int64
		least, most time.Duration
	}{
		"seconds":           {"2", time.Hour, 2, 2 * sec, 2100 * ms},
		"date":              {"Sat, 01 Jan 2000 00:00:03 GMT", time.Hour, 2, 3 * sec, 3100 * ms},
		"at the cap":        {"5", time.Hour, 2, 5 * sec, 5 * sec},
		"past the cap":      {"3600", 2 * time.Hour, 1, 0, 0},
		"enormous":          {"99999999999", time.Hour, 1, 0, 0},
		"negative":          {"-1", time.Hour, 2, 1, 100 * ms},
		"junk":              {"soon", time.Hour, 2, 1, 100 * ms},
		"past the deadline": {"2", 100 * ms, 1, 0, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), test.deadline)
			defer cancel()
			server, began := &failing{status: 503, retryAfter: test.retryAfter}, time.Now()
			body := bodyOf(Must(get(ctx, Must(retry.New(retry.Config{Attempts: 2})).Transport(Direct(server)), "http://a.test/")))
			if took := time.Since(began); server.calls.Load() != test.calls || took < test.least || took > test.most || body == "" {
				t.Errorf("%s: %d calls in %v, body %q", name, server.calls.Load(), took, body)
			}
		})
	}
}

func TestBackoffDoublesWithinTheCap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := Must(retry.New(retry.Config{Attempts: 200, Options: scupper.Options{Shadow: true}}))
		made, last, longest := 0, time.Now(), time.Duration(0)
		_ = r.Do(t.Context(), "", func(context.Context) error {
			wait := time.Since(last)
			if made > 0 && (wait <= 0 || wait > min(5*sec, 100*ms<<min(made-1, 10))) {
				t.Errorf("waited %v before retry %d", wait, made)
			}
			made, last, longest = made+1, time.Now(), max(longest, wait)
			return errDown
		})
		Equal(t, "attempts", made, 200)
		Equal(t, "the waits reached the cap", longest > 4*sec, true)
	})
}

// drive makes n calls a millisecond apart, and returns how many got 200.
func drive(transport http.RoundTripper, n int) int64 {
	var succeeded atomic.Int64
	Parallel(n, func(i int) {
		time.Sleep(time.Duration(i) * ms)
		if Must(get(context.Background(), transport, "http://a.test/")).StatusCode == 200 {
			succeeded.Add(1)
		}
	})
	return succeeded.Load()
}

func TestThreeTiersDoNotMultiplyAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend := &failing{status: 503}
		transport := Must(retry.New(retry.Config{})).Transport(Direct(backend))
		for range 2 {
			next := transport
			transport = Must(retry.New(retry.Config{})).Transport(RoundTripper(func(r *http.Request) (*http.Response, error) { return get(r.Context(), next, "http://b.test/") }))
		}
		drive(transport, 5000)
		if calls := backend.calls.Load(); calls > 6750 || calls < 6400 {
			t.Errorf("%d calls reached the backend, want just under 1.35 times 5000", calls)
		}
	})
}

func TestRandomFailuresAreMostlyHidden(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Uint64
		transport := Must(retry.New(retry.Config{})).Transport(Direct(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if rand.New(rand.NewPCG(calls.Add(1), 7)).IntN(10) == 0 {
				w.WriteHeader(http.StatusInternalServerError)
			}
		})))
		if succeeded := drive(transport, 7000); succeeded < 6895 {
			t.Errorf("%d of 7000 succeeded, want 98.5%%", succeeded)
		}
	})
}

func TestBudgetHasAFloorIsPerKeyAndCanBeShared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		events := new(Events)
		config := retry.Config{Budget: Must(retry.NewBudget(retry.BudgetConfig{})), BaseDelay: 1, Options: scupper.Options{Observer: events}}
		a, b := Must(retry.New(config)), Must(retry.New(config))
		attempts := func(r *retry.Retrier, key string, calls int) (made int) {
			for range calls {
				_ = r.Do(t.Context(), key, func(context.Context) error { made++; return errDown })
			}
			return made
		}
		Equal(t, "attempts on the floor", attempts(a, "k", 100), 120)
		Equal(t, "attempts by another retrier", attempts(b, "k", 100), 100)
		Equal(t, "attempts beyond the floor", attempts(b, "k", 100), 110)
		Equal(t, "attempts for another key", attempts(b, "other", 1), 3)
		for range 100 {
			time.Sleep(time.Minute)
			Equal(t, "attempts by a quiet client", attempts(a, "k", 1), 3)
		}
		Equal(t, "retries", a.Stats().Admitted, 220)
		Equal(t, "reason", events.Of(scupper.EventRefused)[0].Reason, scupper.ReasonRetryBudget)
		for i := range 10_000 {
			_ = a.Do(t.Context(), strconv.Itoa(i), func(context.Context) error { return nil })
		}
		Equal(t, "attempts once the table is full", attempts(a, "new", 1), 3)
	})
}

func TestDo(t *testing.T) {
	refusal := &scupper.Rejection{}
	for name, test := range map[string]struct {
		results []error
		want    error
	}{
		"recovers":           {[]error{errDown, nil}, nil},
		"permanent":          {[]error{retry.Permanent(errDown)}, errDown},
		"refused":            {[]error{refusal}, refusal},
		"refused after that": {[]error{errDown, refusal}, errDown},
	} {
		made := 0
		err := Must(retry.New(retry.Config{BaseDelay: 1, AttemptTimeout: time.Hour})).Do(t.Context(), "", func(ctx context.Context) error {
			_, limited := ctx.Deadline()
			Equal(t, "has a deadline", limited, true)
			made++
			return test.results[made-1]
		})
		Equal(t, name, errors.Is(err, test.want) && made == len(test.results), true)
	}
}

func TestRefusedRetryReturnsWhatTheServerSaid(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, first := range []RoundTripper{Direct(&failing{status: 503}), func(*http.Request) (*http.Response, error) { return nil, errDown }} {
			made := 0
			response, err := get(t.Context(), Must(retry.New(retry.Config{})).Transport(RoundTripper(func(r *http.Request) (*http.Response, error) {
				if made++; made > 1 {
					return nil, &scupper.Rejection{}
				}
				return first(r)
			})), "http://a.test/")
			Equal(t, "attempts", made, 2)
			if !errors.Is(err, errDown) {
				Equal(t, "body", bodyOf(response), `attempt ""`)
			}
		}
	})
}

func TestCancellingEndsTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(sec, cancel)
		_, err := get(ctx, Must(retry.New(retry.Config{})).Transport(Direct(&failing{status: 503, retryAfter: "4"})), "http://a.test/")
		Equal(t, "error", err, context.Canceled)
	})
}

func TestBadConfigNamesTheField(t *testing.T) {
	for field, config := range map[string]retry.Config{
		"Attempts": {Attempts: -1}, "BaseDelay": {BaseDelay: -1}, "MaxDelay": {BaseDelay: 2, MaxDelay: 1}, "AttemptTimeout": {AttemptTimeout: -1},
	} {
		_, err := retry.New(config)
		ErrorNames(t, err, "Config."+field)
	}
	for field, config := range map[string]retry.BudgetConfig{"Ratio": {Ratio: 10}, "Floor": {Floor: -1}} {
		_, err := retry.NewBudget(config)
		ErrorNames(t, err, "BudgetConfig."+field)
	}
}

func TestLateResponseWithNoBody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		late := RoundTripper(func(*http.Request) (*http.Response, error) {
			time.Sleep(2 * sec)
			return &http.Response{StatusCode: http.StatusOK}, nil
		})
		_, err := Must(retry.New(retry.Config{AttemptTimeout: sec})).Transport(late).RoundTrip(Request("GET http://a.test/"))
		ErrorNames(t, err, "timed out")
	})
}

func TestAnswersAreNotRetried(t *testing.T) {
	for err, want := range map[error]int{sql.ErrNoRows: 1, errors.New("Error 1062 (23000): Duplicate entry"): 1, errors.New("Error 1213 (40001): Deadlock"): 3} {
		made := 0
		_ = Must(retry.New(retry.Config{BaseDelay: 1})).Do(t.Context(), "", func(context.Context) error { made++; return err })
		Equal(t, err.Error(), made, want)
	}
}

func TestOneClientCannotUseUpTheBudget(t *testing.T) {
	for _, badEach := range []int{1, 10, 100} { // for each ten ordinary calls
		synctest.Test(t, func(t *testing.T) {
			r := Must(retry.New(retry.Config{}))
			var lost atomic.Int64
			Parallel(200, func(tick int) {
				time.Sleep(time.Duration(tick) * 100 * ms)
				Parallel(badEach+10, func(i int) {
					name, failures := "bad", 3
					if i < 10 {
						name, failures = strconv.Itoa(tick%10*10+i), map[int]int{0: 1}[(tick*10+i)%13]
					}
					err := r.Do(scupper.WithClient(t.Context(), name), "", func(context.Context) error {
						failures--
						return map[bool]error{true: errDown}[failures >= 0]
					})
					if err != nil && i < 10 {
						lost.Add(1)
					}
				})
			})
			Equal(t, "ordinary calls lost", lost.Load(), 0)
			Equal(t, "retries stay near a tenth", r.Stats().Admitted <= uint64(20*(badEach+10)+80), true)
		})
	}
}
