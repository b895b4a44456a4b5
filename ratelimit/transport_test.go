package ratelimit_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/redistest"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/store"
)

// upstream notes when calls arrive. It answers 429 to a call with an X-Pause
// header, whose value becomes the Retry-After.
type upstream struct {
	start    time.Time
	mu       sync.Mutex
	arrivals []time.Duration
}

func (u *upstream) RoundTrip(r *http.Request) (*http.Response, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.arrivals = append(u.arrivals, time.Since(u.start).Round(time.Millisecond))
	if pause := r.Header.Get("X-Pause"); pause != "" {
		return &http.Response{StatusCode: 429, Header: http.Header{"Retry-After": {pause}}}, nil
	}
	return &http.Response{StatusCode: 200}, nil
}

func (u *upstream) saw(t *testing.T, want string) {
	t.Helper()
	Equal(t, "arrivals", fmt.Sprint(u.arrivals), "["+want+"]")
}

func call(transport http.RoundTripper, timeout time.Duration, url string, headers ...string) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	_, err := transport.RoundTrip(Request("GET "+url, headers...).WithContext(ctx))
	return err
}

// eachPacing runs a test locally and on a store.
func eachPacing(t *testing.T, rule ratelimit.Rule, test func(*testing.T, *ratelimit.Limiter, http.RoundTripper, *upstream), others ...ratelimit.Rule) {
	for _, name := range []string{"local", "store"} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				config := ratelimit.Config{Name: name, Rules: append(others, rule)}
				if name == "store" {
					config.Store = memory()
				}
				l, server := Must(ratelimit.New(config)), &upstream{start: time.Now()}
				test(t, l, l.Transport(server), server)
			})
		})
	}
}

var onePerSecond = ratelimit.Rule{Limit: limit("1/s")}

func TestTransportPacesEachHost(t *testing.T) {
	eachPacing(t, onePerSecond, func(t *testing.T, l *ratelimit.Limiter, transport http.RoundTripper, server *upstream) {
		urls := []string{"https://a.test/1", "https://A.test:443/2", "https://a.test/3", "https://b.test/"}
		Parallel(len(urls), func(i int) { Equal(t, "error", call(transport, time.Hour, urls[i]), nil) })
		server.saw(t, "0s 0s 1s 2s")

		host := ratelimit.Claim{Key: "a.test"}
		Equal(t, "wait", Must(l.Peek(t.Context(), host)).RetryAfter, time.Second)
		Equal(t, "reset", l.Reset(t.Context(), host), nil)
		Parallel(2, func(int) { _ = call(transport, time.Hour, urls[0]) })
		server.saw(t, "0s 0s 1s 2s 2s 3s")
	})
}

type closeCounter struct {
	strings.Reader
	closed int
}

func (c *closeCounter) Close() error { c.closed++; return nil }

func TestTransportRefusesAtOnceWhatWouldBeLate(t *testing.T) {
	eachPacing(t, ratelimit.Rule{Limit: limit("1/20s")}, func(t *testing.T, _ *ratelimit.Limiter, transport http.RoundTripper, server *upstream) {
		_ = call(transport, time.Hour, "http://a.test/")
		rej, _ := errors.AsType[*scupper.Rejection](call(transport, 19*time.Second, "http://a.test/"))
		Equal(t, "status", rej.Status, 503)
		Equal(t, "wait", rej.RetryAfter, 20*time.Second)

		go func() { _ = call(transport, time.Hour, "http://a.test/") }()
		synctest.Wait()
		body := new(closeCounter)
		_, err := transport.RoundTrip(httptest.NewRequest("POST", "http://a.test/", body))
		Equal(t, "past MaxWait", ReasonOf(err), scupper.ReasonRateLimited)
		Equal(t, "times the body was closed", body.closed, 1)
		Equal(t, "time spent", time.Since(server.start), 0)
		time.Sleep(time.Minute)
		synctest.Wait()
		server.saw(t, "0s 20s")
	})
}

func TestCallThatGivesUpHandsBackItsPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &upstream{start: time.Now()}
		transport := limiter(onePerSecond).Transport(server)
		_ = call(transport, time.Hour, "http://a.test/")
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(100*time.Millisecond, cancel)
		_, err := transport.RoundTrip(Request("GET http://a.test/").WithContext(ctx))
		Equal(t, "cancelled", errors.Is(err, context.Canceled), true)
		_ = call(transport, time.Hour, "http://a.test/")
		server.saw(t, "0s 1s")
	})
}

func TestTransportObeysRetryAfter(t *testing.T) {
	eachPacing(t, onePerSecond, func(t *testing.T, _ *ratelimit.Limiter, transport http.RoundTripper, server *upstream) {
		_ = call(transport, time.Hour, "http://a.test/")
		go func() { _ = call(transport, time.Hour, "http://a.test/", "X-Pause", "10") }()
		synctest.Wait()
		Parallel(2, func(int) { _ = call(transport, time.Hour, "http://a.test/") }) // already waiting when it comes
		server.saw(t, "0s 1s 11s 12s")

		_ = call(transport, time.Hour, "http://a.test/", "X-Pause", "99999999999")
		Equal(t, "a long pause", ReasonOf(call(transport, time.Hour, "http://a.test/")), scupper.ReasonPaused)
		Equal(t, "another host", call(transport, time.Hour, "http://b.test/"), nil)
		time.Sleep(5 * time.Minute)
		Equal(t, "after the longest pause", call(transport, time.Hour, "http://a.test/"), nil)
	})
}

func TestOneTenantsPauseDoesNotStopAnother(t *testing.T) {
	eachPacing(t, ratelimit.Rule{Key: user, Limit: limit("10/s")}, func(t *testing.T, _ *ratelimit.Limiter, transport http.RoundTripper, _ *upstream) {
		_ = call(transport, time.Second, "http://a.test/", "User", "ann", "X-Pause", "60")
		Equal(t, "ann", ReasonOf(call(transport, time.Second, "http://a.test/", "User", "ann")), scupper.ReasonPaused)
		Equal(t, "bo", call(transport, time.Second, "http://a.test/", "User", "bo"), nil)
	})
}

func TestTransportChargesByOutcome(t *testing.T) {
	eachPacing(t, ratelimit.Rule{Limit: limit("1/s"), ChargeIf: failed}, func(t *testing.T, _ *ratelimit.Limiter, transport http.RoundTripper, server *upstream) {
		for _, pause := range []string{"", "", "0", ""} {
			_ = call(transport, time.Hour, "http://a.test/", "X-Pause", pause)
		}
		server.saw(t, "0s 0s 0s 1s")
	})
}

func TestCallsHeldUpByOneRuleDoNotBreakAnother(t *testing.T) {
	all := ratelimit.Rule{Name: "all", Global: true, Limit: limit("10/s burst 1")}
	eachPacing(t, ratelimit.Rule{Name: "host", Limit: limit("1/s")}, func(t *testing.T, _ *ratelimit.Limiter, transport http.RoundTripper, server *upstream) {
		for i := range 50 {
			go func() { _ = call(transport, time.Hour, fmt.Sprintf("http://%d.test/", i)) }()
		}
		synctest.Wait()
		Parallel(3, func(int) { Equal(t, "error", call(transport, time.Hour, "http://x.test/"), nil) })
		Equal(t, "the last arrivals", fmt.Sprint(server.arrivals[48:]), "[4.8s 4.9s 5s 6s 7s]")
	}, all)
}

func TestWaitingCallsLeaveTheReserve(t *testing.T) {
	eachPacing(t, ratelimit.Rule{Limit: limit("10/s"), Reserve: 0.5}, func(t *testing.T, _ *ratelimit.Limiter, transport http.RoundTripper, server *upstream) {
		time.AfterFunc(time.Second, func() {
			ctx, cancel := context.WithTimeout(scupper.WithPriority(context.Background(), scupper.PriorityCritical), time.Millisecond)
			defer cancel()
			_, err := transport.RoundTrip(Request("GET http://a.test/").WithContext(ctx))
			Equal(t, "error of a critical call", err, nil)
		})
		Parallel(50, func(int) { Equal(t, "error", call(transport, time.Hour, "http://a.test/"), nil) })
		Equal(t, "the last arrival", server.arrivals[50], 4600*time.Millisecond)
	})
}

func TestTransportInShadowModeNeverWaits(t *testing.T) {
	eachPacing(t, onePerSecond, func(t *testing.T, l *ratelimit.Limiter, transport http.RoundTripper, server *upstream) {
		l.SetShadow(true)
		for range 3 {
			Equal(t, "error", call(transport, 1500*time.Millisecond, "http://a.test/"), nil)
		}
		server.saw(t, "0s 0s 0s")
		Equal(t, "shadow refusals", l.Stats().ShadowRefused, 1)
	})
}

func TestTransportsOnOneRedisShareThePace(t *testing.T) {
	redis, server := redistest.Start(t), httptest.NewServer(OK)
	defer server.Close()
	for _, want := range []scupper.Reason{0, scupper.ReasonRateLimited} {
		l := Must(ratelimit.New(ratelimit.Config{Name: "partner", Store: redisStore(t, redis), Outage: store.PolicyRefuse, Rules: []ratelimit.Rule{{Limit: limit("1/h")}}}))
		client := &http.Client{Transport: l.Transport(nil)}
		_, err := client.Head(server.URL)
		Equal(t, "reason", ReasonOf(err), want)
		Equal(t, "failed", err != nil, want != 0)
		client.CloseIdleConnections()
	}
}
