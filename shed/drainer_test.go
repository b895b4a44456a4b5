package shed_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/shed"
)

func TestDrainingGoesInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := Must(shed.NewDrainer(shed.DrainerConfig{Stream: func(r *http.Request) bool { return r.URL.Path == "/events" }}))
		began, mux := time.Now(), http.NewServeMux()
		mux.HandleFunc("/readyz", d.Ready)
		mux.Handle("/", OK)
		mux.HandleFunc("/slow", func(_ http.ResponseWriter, r *http.Request) {
			time.Sleep(8*time.Second - ms) // just before a poll, since a tie could go either way
			Equal(t, "context of work in flight", r.Context().Err(), nil)
		})
		mux.HandleFunc("/events", func(_ http.ResponseWriter, r *http.Request) {
			<-r.Context().Done()
			<-d.Ending()
			Equal(t, "cause", context.Cause(r.Context()), shed.ErrDraining)
			Equal(t, "when the stream ended", time.Since(began), 5*time.Second)
		})
		h := d.Handler(mux)
		check := func(path string, status int, connection string) {
			t.Helper()
			w := Serve(h, Request("GET "+path))
			Equal(t, path, w.Code, status)
			Equal(t, "Connection", w.Header().Get("Connection"), connection)
		}
		check("/readyz", 200, "")
		go Serve(h, Request("GET /slow"))
		go Serve(h, Request("GET /events"))
		time.AfterFunc(time.Second, func() { check("/readyz", 503, "close"); check("/", 200, "close") })
		time.AfterFunc(6*time.Second, func() { check("/", 503, "close"); check("/livez", 200, "close") })
		synctest.Wait()

		Parallel(2, func(int) {
			Equal(t, "error", d.Shutdown(t.Context()), nil)
			Equal(t, "when shutdown returned", time.Since(began), 8*time.Second)
		})
	})
}

func TestShutdownGivesUpWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := Must(shed.NewDrainer(shed.DrainerConfig{}))
		go Serve(d.Handler(Sleeping(time.Minute)), Request("GET /"))
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		Equal(t, "error", d.Shutdown(ctx, new(http.Server)), context.DeadlineExceeded)
		time.Sleep(time.Minute)
	})
}

func TestResponsesAfterShutdownBeginsSayCloseUnlessTheyUpgrade(t *testing.T) {
	d := Must(shed.NewDrainer(shed.DrainerConfig{Delay: time.Minute}))
	ctx, stop := context.WithCancel(t.Context())
	var stopping sync.WaitGroup
	defer stopping.Wait()
	defer stop()
	begin := sync.OnceFunc(func() { stopping.Go(func() { _ = d.Shutdown(ctx) }) })
	server := httptest.NewServer(d.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		begin()
		Eventually(t, "shutdown has begun", func() bool { return d.Stats().Draining })
		if r.URL.Path == "/socket" {
			w.Header().Add("Connection", "Upgrade")
			w.Header().Add("Upgrade", "websocket")
			w.WriteHeader(http.StatusSwitchingProtocols)
			return
		}
		w.WriteHeader(http.StatusEarlyHints)
		clear(w.Header())
		_, _ = w.Write(make([]byte, 1<<16))
	})))
	defer server.Close()

	begunBefore := Must(server.Client().Get(server.URL))
	defer begunBefore.Body.Close()
	Equal(t, "a request that began before is told", begunBefore.Close, true)

	upgraded := Must(server.Client().Get(server.URL + "/socket"))
	defer upgraded.Body.Close()
	Equal(t, "an upgrade's Connection", strings.Join(upgraded.Header["Connection"], ","), "Upgrade")
	Equal(t, "an upgrade is closed", upgraded.Close, false)
}

type replica struct {
	*httptest.Server
	drainer *shed.Drainer
	ready   atomic.Bool
}

// startReplica starts a server, and the balancer's check on it.
func startReplica(t *testing.T) *replica {
	r := &replica{drainer: Must(shed.NewDrainer(shed.DrainerConfig{Delay: time.Second}))}
	mux := http.NewServeMux()
	mux.HandleFunc("/readyz", r.drainer.Ready)
	mux.Handle("/", Sleeping(20*ms))
	r.Server = httptest.NewServer(r.drainer.Handler(mux))
	t.Cleanup(r.Close)
	r.ready.Store(true)
	go func() {
		for r.ready.Load() {
			time.Sleep(50 * ms)
			response, err := r.Client().Head(r.URL + "/readyz")
			r.ready.Store(err == nil && response.StatusCode == 200)
		}
	}()
	return r
}

// The proxy never retries, and the requests are POSTs, which net/http does not.
func TestRollingRestartLosesNoRequest(t *testing.T) {
	var replicas [2]atomic.Pointer[replica]
	for i := range replicas {
		replicas[i].Store(startReplica(t))
	}
	var turn atomic.Uint64
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		i := turn.Add(1) % 2
		if !replicas[i].Load().ready.Load() {
			i = 1 - i
		}
		r.SetURL(Must(url.Parse(replicas[i].Load().URL)))
	}})
	defer proxy.Close()

	var done atomic.Bool
	var clients sync.WaitGroup
	for range 16 {
		clients.Go(func() {
			for !done.Load() {
				response := Must(proxy.Client().Post(proxy.URL, "text/plain", strings.NewReader("order")))
				Equal(t, "status", response.StatusCode, 200)
				Must(io.Copy(io.Discard, response.Body))
				_ = response.Body.Close()
			}
		})
	}
	for i := range replicas {
		old := replicas[i].Load()
		Equal(t, "error", old.drainer.Shutdown(t.Context(), old.Config), nil)
		replicas[i].Store(startReplica(t))
	}
	done.Store(true)
	clients.Wait()
	Equal(t, "there was load", turn.Load() > 32, true)
}

func TestDrainerStatsAndRefusalEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		events := &Events{}
		d := Must(shed.NewDrainer(shed.DrainerConfig{Options: scupper.Options{Observer: events}}))
		go Serve(d.Handler(Sleeping(time.Minute)), Request("GET /"))
		synctest.Wait()
		Equal(t, "before", d.Stats(), shed.DrainerStats{Name: "drain", InFlight: 1})
		Equal(t, "error", d.Shutdown(t.Context()), nil)
		Serve(d.Handler(OK), Request("GET /"))
		Equal(t, "after", d.Stats(), shed.DrainerStats{Name: "drain", Draining: true, Refused: 1})
		Equal(t, "Retry-After", events.Of(scupper.EventRefused)[0].Duration, time.Second)
	})
}
