package bulkhead_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/bulkhead"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/store"
)

const ms = time.Millisecond

// fill takes places for key until it is refused, which must be at once.
func fill(b *bulkhead.Bulkhead, key string) (held []bulkhead.Permit) {
	for len(held) < 1000 {
		permit, err := b.Acquire(context.Background(), key)
		if err != nil {
			break
		}
		held = append(held, permit)
	}
	return held
}

func release(held []bulkhead.Permit) {
	for _, permit := range held {
		permit.Release()
	}
}

func idle(t *testing.T, b *bulkhead.Bulkhead) {
	t.Helper()
	stats := b.Stats()
	Equal(t, "in flight and waiting", [2]int{stats.InFlight, stats.Waiting}, [2]int{})
}

func TestCapAndResize(t *testing.T) {
	events := new(Events)
	b := Must(bulkhead.New(bulkhead.Config{Options: scupper.Options{Observer: events}}))
	held := fill(b, "")
	Equal(t, "places by default", len(held), 100)
	Equal(t, "event", events.Of(scupper.EventRefused)[0], scupper.Event{Kind: scupper.EventRefused, Reason: scupper.ReasonBulkheadFull, Guard: "bulkhead", Rule: "total", Duration: time.Second})
	Equal(t, "error", b.Resize(bulkhead.Size{MaxConcurrent: 3}), nil)
	release(held[:98])
	release(held[:98])
	Equal(t, "places after shrinking", len(fill(b, "")), 1)
	ErrorNames(t, b.Resize(bulkhead.Size{MaxConcurrent: -1}), "Size.MaxConcurrent")
	ErrorNames(t, b.Resize(bulkhead.Size{MaxPerKey: 1}), "Size.MaxPerKey")
}

func TestQueueIsBoundedAndByPriority(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := Must(bulkhead.New(bulkhead.Config{MaxConcurrent: 1, MaxQueue: 3}))
		first, log := Must(b.Acquire(t.Context(), "")), new(Log)
		for i, p := range []scupper.Priority{0, -1, 0, 2, -2} {
			go func() {
				permit, err := b.Acquire(scupper.WithPriority(t.Context(), p), "")
				Must(fmt.Fprint(log, map[bool]string{true: " ran ", false: " refused "}[err == nil], i))
				time.Sleep(600 * ms)
				permit.Release()
			}()
			synctest.Wait()
		}
		first.Release()
		time.Sleep(time.Minute)
		Equal(t, "order", log.String(), " refused 1 refused 4 ran 3 ran 0 refused 2")
		idle(t, b)
	})
}

func TestGrowingAdmitsThoseWhoWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := Must(bulkhead.New(bulkhead.Config{MaxConcurrent: 1, MaxWait: time.Hour}))
		Must(b.Acquire(t.Context(), ""))
		time.AfterFunc(time.Second, func() { _ = b.Resize(bulkhead.Size{MaxConcurrent: 2}) })
		_, err := b.Acquire(t.Context(), "")
		Equal(t, "error", err, nil)
	})
}

func TestGivingUpAsAPlaceFreesLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := Must(bulkhead.New(bulkhead.Config{MaxConcurrent: 1, MaxPerKey: 1, MaxWait: ms}))
		for i := range 4000 {
			first := Must(b.Acquire(t.Context(), "k"))
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(ms, func() {
				if i%2 == 0 {
					cancel()
				}
				first.Release()
			})
			second, _ := b.Acquire(ctx, "k")
			second.Release()
			synctest.Wait()
			cancel()
		}
		idle(t, b)

		first := Must(b.Acquire(t.Context(), "k"))
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(ms/2, func() { cancel(); first.Release() })
		_, err := b.Acquire(ctx, "k")
		Equal(t, "error of a waiter that left", err, context.Canceled)
		idle(t, b)
	})
}

func TestCompartments(t *testing.T) {
	b := Must(bulkhead.New(bulkhead.Config{MaxConcurrent: 5, MaxPerKey: 2}))
	var held []bulkhead.Permit
	for i, want := range []int{2, 2, 1, 0} {
		got := fill(b, strconv.Itoa(i))
		Equal(t, "places", len(got), want)
		held = append(held, got...)
	}
	release(held)
	for i := range 20_000 {
		Must(b.Acquire(t.Context(), strconv.Itoa(i))).Release()
	}
	Equal(t, "compartments kept", b.Stats().Compartments, 4096)
}

func TestSharesAreGuaranteedAndIdleOnesLent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := Must(bulkhead.New(bulkhead.Config{MaxConcurrent: 20, Guaranteed: 2}))
		hog := fill(b, "hog")
		Equal(t, "places when alone", len(hog), 18)
		newcomer := fill(b, "newcomer")
		Equal(t, "places of a newcomer", len(newcomer), 2)
		release(append(hog, newcomer...))

		hog = fill(b, "hog")
		Equal(t, "places beside one that is idle for now", len(hog), 16)
		for range 2 {
			time.Sleep(11 * time.Second)
			hog = append(hog, fill(b, "hog")...)
		}
		Equal(t, "places once that has gone", len(hog), 18)
	})
}

func TestStuckCompartmentCannotKeepTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := Must(bulkhead.New(bulkhead.Config{MaxPerKey: 1, MaxQueue: 10, Key: keyfunc.Header("Tenant")}))
		for range 50 {
			go Serve(b.Handler(Sleeping(time.Minute)), Request("GET /", "Tenant", "stuck"))
		}
		synctest.Wait()
		Parallel(4, func(int) {
			Equal(t, "status", Serve(b.Handler(Sleeping(ms)), Request("GET /", "Tenant", "healthy")).Code, 200)
		})
		time.Sleep(time.Hour)
	})
}

func TestCapsHoldUnderRandomLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := Must(bulkhead.New(bulkhead.Config{MaxConcurrent: 10, MaxPerKey: 5, Guaranteed: 2, MaxQueue: 8, MaxWait: 5 * ms}))
		var total atomic.Int64
		var byKey [6]atomic.Int64
		Parallel(40, func(i int) {
			random := rand.New(rand.NewPCG(uint64(i), 0))
			for range 200 {
				key := min(random.IntN(6), random.IntN(6))
				ctx, cancel := context.WithTimeout(scupper.WithPriority(t.Context(), scupper.Priority(random.IntN(3))), time.Duration(1+random.IntN(8))*ms)
				if permit, err := b.Acquire(ctx, strconv.Itoa(key)); err == nil {
					if all, mine := total.Add(1), byKey[key].Add(1); all > 10 || mine > 5 {
						t.Errorf("%d in flight, %d of them for one key", all, mine)
					}
					time.Sleep(time.Duration(random.IntN(4)) * ms)
					total.Add(-1)
					byKey[key].Add(-1)
					permit.Release()
				}
				cancel()
				time.Sleep(ms)
			}
		})
		idle(t, b)
		Equal(t, "both outcomes were seen", min(b.Stats().Admitted, b.Stats().Refused) > 500, true)
	})
}

func TestSlowReadersCannotHoldEveryPlace(t *testing.T) {
	b := Must(bulkhead.New(bulkhead.Config{MaxConcurrent: 3, MaxPerKey: 2, MaxWait: 20 * ms, Key: keyfunc.Query("client")}))
	server := httptest.NewServer(b.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for chunk := make([]byte, 1<<20); r.Method == http.MethodGet; {
			if _, err := w.Write(chunk); err != nil {
				return
			}
		}
	})))
	defer server.Close()
	for range 2 {
		conn := Must(net.Dial("tcp", server.Listener.Addr().String()))
		defer conn.Close()
		Must(io.WriteString(conn, "GET /?client=slow HTTP/1.1\r\nHost: test\r\n\r\n"))
	}
	Eventually(t, "both are in", func() bool { return b.Stats().InFlight == 2 })
	Equal(t, "a third from that client", Must(server.Client().Head(server.URL+"?client=slow")).StatusCode, 503)
	Equal(t, "another client", Must(server.Client().Head(server.URL+"?client=other")).StatusCode, 200)
}

func TestHandlerReleasesOnPanicAndExemptsNoHeader(t *testing.T) {
	b := Must(bulkhead.New(bulkhead.Config{MaxConcurrent: 1}))
	h := b.Handler(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		w := Serve(b.Handler(OK), Request("GET /", "Upgrade", "websocket", "Connection", "Upgrade"))
		Equal(t, "status", w.Code, 503)
		Equal(t, "Retry-After", w.Header().Get("Retry-After"), "1")
		b.SetShadow(true)
		Equal(t, "status in shadow mode", Serve(b.Handler(OK), Request("GET /")).Code, 200)
		panic(http.ErrAbortHandler)
	}))
	Equal(t, "panicked", Panics(func() { Serve(h, Request("GET /")) }), true)
	idle(t, b)
	Equal(t, "shadow refusals", b.Stats().ShadowRefused, 1)
}

func TestTransportHoldsAPlaceUntilTheBodyEnds(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/upgrade" {
			Must(io.WriteString(w, "body"))
			return
		}
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		Must(io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n"))
		_, _ = io.CopyN(conn, conn, 4)
	}))
	defer server.Close()
	b := Must(bulkhead.New(bulkhead.Config{MaxPerKey: 1}))
	client := &http.Client{Transport: b.Transport(server.Client().Transport)}

	for _, end := range []func(io.ReadCloser){func(body io.ReadCloser) { Must(io.ReadAll(body)) }, func(body io.ReadCloser) { _ = body.Close() }} {
		response := Must(client.Get(server.URL))
		_, err := client.Get(server.URL)
		Equal(t, "a second call", ReasonOf(err), scupper.ReasonBulkheadFull)
		end(response.Body)
		idle(t, b)
		_ = response.Body.Close()
	}
	Must(client.Head(server.URL))
	idle(t, b)

	duplex := Must(client.Get(server.URL + "/upgrade")).Body.(io.ReadWriteCloser)
	Must(io.WriteString(duplex, "ping"))
	Equal(t, "echo", string(Must(io.ReadAll(duplex))), "ping")
	Equal(t, "in flight", b.Stats().InFlight, 1)
	_ = duplex.Close()

	for _, next := range []RoundTripper{
		func(*http.Request) (*http.Response, error) { return nil, errors.New("failed") },
		func(*http.Request) (*http.Response, error) { panic("failed") },
	} {
		Panics(func() { _, _ = b.Transport(next).RoundTrip(Request("GET http://a.test/")) })
	}
	idle(t, b)
}

func TestRefusedRedirectIsNoRejection(t *testing.T) {
	b := Must(bulkhead.New(bulkhead.Config{MaxPerKey: 1}))
	Must(b.Acquire(t.Context(), "receipts.test"))
	client := &http.Client{Transport: b.Transport(Direct(http.RedirectHandler("http://receipts.test/", http.StatusSeeOther)))}
	_, err := client.Post("http://pay.test/", "", strings.NewReader("payment"))
	ErrorNames(t, err, "bulkhead_full")
	Equal(t, "reason", ReasonOf(err), 0)
}

func TestBadConfigNamesTheField(t *testing.T) {
	shared := Must(store.NewMemory(store.MemoryConfig{}))
	for field, config := range map[string]bulkhead.Config{
		"MaxConcurrent": {MaxConcurrent: -1}, "MaxQueue": {MaxQueue: -1}, "MaxWait": {MaxWait: -1}, "MaxPerKey": {MaxPerKey: -1},
		"Guaranteed": {Guaranteed: 3, MaxPerKey: 2}, "FleetMax is 1": {FleetMax: 1},
		"FleetMax is 0": {Name: "n", Store: shared}, "Name": {FleetMax: 1, Store: shared}, "LeaseTTL": {LeaseTTL: 5},
		"Outage": {Outage: 9}, "Fallback": {Fallback: -1}, "Replicas": {Replicas: -1},
		"MaxPerKey is 101": {MaxPerKey: 101}, "Fallback has no effect": {Fallback: 1, Outage: store.PolicyAllow},
	} {
		_, err := bulkhead.New(config)
		ErrorNames(t, err, "Config."+field)
	}
}

func TestCallerThatLeftIsNeitherAdmittedNorRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		events, left := new(Events), errors.New("left")
		b := Must(bulkhead.New(bulkhead.Config{Options: scupper.Options{Observer: events}, MaxConcurrent: 1, MaxQueue: 1}))
		held := Must(b.Acquire(t.Context(), ""))
		ctx, cancel := context.WithCancelCause(t.Context())
		time.AfterFunc(ms, func() { cancel(left) })
		Equal(t, "status of a waiter", Serve(b.Handler(OK), Request("GET /").WithContext(ctx)).Code, 499)
		held.Release()
		_, err := b.Acquire(ctx, "")
		Equal(t, "error with a place free", err, left)
		Equal(t, "admitted and refused", [2]uint64{b.Stats().Admitted, b.Stats().Refused}, [2]uint64{1, 0})
		Equal(t, "refusals reported", len(events.Of(scupper.EventRefused)), 0)
		idle(t, b)
	})
}
