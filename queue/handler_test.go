package queue_test

import (
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/queue"
)

func inMemory(config queue.Config) *queue.Queue {
	config.Backend, config.Key = queue.NewMemory(), keyfunc.Header("X-User")
	return Must(queue.New(config))
}

func submit(q *queue.Queue, user, body string, headers ...string) *http.Response {
	r := Request("POST /jobs", append(headers, "X-User", user)...)
	r.Body, r.ContentLength = io.NopCloser(strings.NewReader(body)), -1
	return Serve(q.SubmitHandler("/jobs/"), r).Result()
}

func TestOnlyTheSubmitterSeesAJob(t *testing.T) {
	q := inMemory(queue.Config{})
	accepted := submit(q, "a", "secret")
	Equal(t, "status", accepted.StatusCode, http.StatusAccepted)
	location := accepted.Header.Get("Location")
	for user, want := range map[string]int{"a": 200, "b": 404, "": 404} {
		w := Serve(q.StatusHandler(), Request("GET "+location, "X-User", user))
		Equal(t, "status for "+user, w.Code, want)
		Equal(t, "says waiting", strings.Contains(w.Body.String(), `"state":"waiting"`), want == 200)
		Equal(t, "shows the payload", strings.Contains(w.Body.String(), "secret"), false)
	}
	Equal(t, "in lower case", Serve(q.StatusHandler(), Request("GET "+strings.ToLower(location), "X-User", "a")).Code, 200)
	Equal(t, "unknown", Serve(q.StatusHandler(), Request("GET /jobs/x", "X-User", "a")).Code, 404)
	Equal(t, "no key", submit(q, "", "").StatusCode, http.StatusTooManyRequests)
}

func TestIdempotencyKeysBelongToTheirSubmitter(t *testing.T) {
	q := inMemory(queue.Config{MaxPerTenant: 1})
	location := func(user, key string) string {
		return submit(q, user, "", "Idempotency-Key", key).Header.Get("Location")
	}
	first := location("a", "k")
	Equal(t, "a repeat, although over its share", location("a", `"k"`), first)
	Equal(t, "another's", location("b", "k") == first, false)
	Equal(t, "depth", Must(q.Stats(t.Context())).Depth, 2)
}

func TestPayloadsAreBounded(t *testing.T) {
	q := inMemory(queue.Config{MaxPayload: 4})
	Equal(t, "at the cap", submit(q, "a", "1234").StatusCode, 202)
	Equal(t, "over it", submit(q, "a", "12345").StatusCode, 413)
	_, err := q.Enqueue(t.Context(), queue.Work{Payload: []byte("12345")})
	Equal(t, "too large", errors.Is(err, queue.ErrTooLarge), true)
	q = inMemory(queue.Config{Payload: func(*http.Request) ([]byte, error) { return nil, errors.New("no format") }})
	Equal(t, "invalid", submit(q, "a", "").StatusCode, 400)
}

func TestEachBoundRefuses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := inMemory(queue.Config{MaxPerTenant: 1, MaxDepth: 2})
		for _, step := range []struct {
			user string
			want int
		}{{"a", 202}, {"a", 429}, {"b", 202}, {"c", 503}} {
			response := submit(q, step.user, "")
			Equal(t, "status", response.StatusCode, step.want)
			Equal(t, "has Retry-After", response.Header.Get("Retry-After") != "", step.want != 202)
		}
		q = inMemory(queue.Config{MaxAge: time.Minute})
		submit(q, "a", "")
		time.Sleep(61 * time.Second)
		Equal(t, "too old", submit(q, "b", "").StatusCode, 503)
	})
}

func TestRetryAfterFollowsTheDrainRate(t *testing.T) {
	for rate, want := range map[float64]int{2: 50, 20: 5} { // for a tenth of the depth
		synctest.Test(t, func(t *testing.T) {
			q := inMemory(queue.Config{MaxDepth: 1000, Rate: rate})
			defer run(q, func(context.Context, queue.Job) error { return nil })()
			var response *http.Response
			for range 10 {
				time.Sleep(time.Second)
				for response = submit(q, "a", ""); response.StatusCode == 202; {
					response = submit(q, "a", "")
				}
			}
			if got := Must(strconv.Atoi(response.Header.Get("Retry-After"))); got < want*8/10 || got > want*16/10 {
				t.Errorf("at %v/s Retry-After is %d, want about %d", rate, got, want)
			}
		})
	}
}

func TestBadConfigurationNamesTheField(t *testing.T) {
	_, err := queue.New(queue.Config{})
	ErrorNames(t, err, "Backend")
	for field, config := range map[string]queue.Config{
		"MaxDepth": {MaxDepth: -1}, "MaxPayload": {MaxPayload: 2 << 20}, "Rate": {Rate: math.NaN()},
		"LeaseTTL": {LeaseTTL: 30}, "MaxDelay": {BaseDelay: time.Hour, MaxDelay: time.Second},
	} {
		config.Backend = queue.NewMemory()
		_, err := queue.New(config)
		ErrorNames(t, err, field)
	}
}

func TestUsersBehindOneAddressDoNotLoseJobsToEachOthersIdempotencyKeys(t *testing.T) {
	q := Must(queue.New(queue.Config{Backend: queue.NewMemory()}))
	for _, body := range []string{"for a", "for b", "for a"} {
		submit(q, "", body, "Idempotency-Key", "1")
	}
	Equal(t, "depth", Must(q.Stats(t.Context())).Depth, 2)
}

func TestUnidentifiedSendersAreRefusedAndReported(t *testing.T) {
	for key, want := range map[string]scupper.Reason{"": scupper.ReasonMissingKey, keyfunc.Ambiguous: scupper.ReasonAmbiguousKey} {
		events := &Events{}
		q := Must(queue.New(queue.Config{
			Backend: queue.NewMemory(), Key: func(*http.Request) string { return key },
			Options: scupper.Options{Observer: events, Shadow: true},
		}))
		Equal(t, "status", submit(q, "", "").StatusCode, http.StatusTooManyRequests)
		Equal(t, "reason", events.Of(scupper.EventRefused)[0].Reason, want)
	}
}
