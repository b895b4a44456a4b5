package stack

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/stack/policy"
)

func stackToServe(t *testing.T, p *policy.Policy) *Stack {
	s := Must(New(Config{Policy: p, DrainDelay: 50 * time.Millisecond, Logger: slog.New(slog.DiscardHandler)}))
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// startServing returns the server's address, and a function that drains it.
func startServing(t *testing.T, s *Stack, server *http.Server) (addr string, stop func() error) {
	l := Must(net.Listen("tcp", "127.0.0.1:0"))
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error, 1)
	go func() { result <- s.Serve(ctx, server, l) }()
	return l.Addr().String(), func() error {
		cancel()
		return <-result
	}
}

func statusFrom(client *http.Client, r *http.Request) int {
	response, err := client.Do(r)
	if err != nil {
		return 0
	}
	_ = response.Body.Close()
	return response.StatusCode
}

func statusAt(url string) int {
	return statusFrom(http.DefaultClient, Must(http.NewRequest(http.MethodGet, url, nil)))
}

func TestServeAnswersReadinessAndDrains(t *testing.T) {
	for name, c := range map[string]struct {
		pattern string
		hidden  bool // the stack cannot see the routes
		ready   int
	}{
		"no route":            {"/other", false, 200},
		"a catch-all":         {"/", false, 200},
		"its own":             {"GET /readyz", false, 418},
		"an opaque handler":   {"/other", true, 200},
		"an opaque one's own": {"/readyz", true, 418},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			entered, finish, mux := make(chan bool), make(chan bool), http.NewServeMux()
			mux.HandleFunc(c.pattern, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) })
			mux.HandleFunc("/slow", func(http.ResponseWriter, *http.Request) { entered <- <-finish })
			server := &http.Server{Handler: mux}
			if c.hidden {
				server.Handler = http.HandlerFunc(mux.ServeHTTP)
			}
			addr, stop := startServing(t, stackToServe(t, nil), server)
			Equal(t, "readiness", statusAt("http://"+addr+"/readyz"), c.ready)

			slow, stopped := make(chan int), make(chan error)
			go func() { slow <- statusAt("http://" + addr + "/slow") }()
			finish <- true
			go func() { stopped <- stop() }()
			Eventually(t, "readiness fails", func() bool { return statusAt("http://"+addr+"/readyz") == 503 })
			<-entered
			Equal(t, "the request in flight", <-slow, 200)
			Equal(t, "Serve's result", <-stopped, nil)
		})
	}
}

func TestDrainHasABoundThatFitsTheLongestTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, mux := stackToServe(t, &policy.Policy{Timeout: time.Minute}), http.NewServeMux()
		mux.Handle("/", Sleeping(time.Hour))
		go Serve(Must(s.Wrap(mux)), Request("GET /"))
		synctest.Wait()
		began := time.Now()
		ErrorNames(t, s.Drain(t.Context(), new(http.Server)), "cut short")
		Equal(t, "time taken", time.Since(began).Round(time.Second), time.Minute)
		time.Sleep(time.Hour)
	})
}

func TestServeKeepsTheCallersSettingsAndWrapping(t *testing.T) {
	donor := httptest.NewUnstartedServer(nil)
	donor.EnableHTTP2 = true
	donor.StartTLS()
	defer donor.Close()
	s := stackToServe(t, nil)
	guarded := Must(s.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprint(w, r.Proto, " ", r.TLS != nil, " ", s.drainer.Stats().InFlight)
	})))
	server := &http.Server{Handler: http.MaxBytesHandler(guarded, 1), IdleTimeout: time.Hour, TLSConfig: &tls.Config{Certificates: donor.TLS.Certificates}}
	addr, stop := startServing(t, s, server)
	response := Must(donor.Client().Get("https://" + addr))
	Equal(t, "answer", string(Must(io.ReadAll(response.Body))), "HTTP/2.0 true 1")
	_ = response.Body.Close()
	donor.Client().CloseIdleConnections()
	Equal(t, "Serve's result", stop(), nil)
	Equal(t, "IdleTimeout", server.IdleTimeout, time.Hour)
	Equal(t, "ReadHeaderTimeout", server.ReadHeaderTimeout, headerTimeout)
}

func TestServeSaysWhyItCannot(t *testing.T) {
	s := stackToServe(t, nil)
	ErrorNames(t, s.Serve(t.Context(), &http.Server{TLSConfig: new(tls.Config)}, nil), "TLSConfig")
	ErrorNames(t, s.ListenAndServe(t.Context(), "127.0.0.1", http.NewServeMux()), "missing port")
	ErrorNames(t, s.ListenConsole(t.Context(), "9090"), "missing port")
}

func TestConnectionsAreCappedOnlyWhenClientsAreDirect(t *testing.T) {
	for clients, want := range map[*keyfunc.Proxies]int{nil: 0, {}: connectionsPerAddress, {Header: "X-Forwarded-For", Hops: 1}: 0} {
		got, _ := stackToServe(t, &policy.Policy{Clients: clients}).connectionCap()
		Equal(t, fmt.Sprint(clients), got, want)
	}
}

func TestUploadsMayPauseAsLongAsTheirRouteAllows(t *testing.T) {
	table := newPatiences(&policy.Policy{Timeout: time.Second, Routes: map[string]policy.Route{"POST /long": {Timeout: time.Hour}, "/stream": {Stream: new(true)}}})
	for line, want := range map[string]time.Duration{"POST /long": time.Hour, "PUT /long": bodyPatience, "POST /stream": 0} {
		Equal(t, line, table.of(func(r *http.Request) string { return r.URL.Path }, Request(line)), want)
	}
}

func TestListenConsole(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	url := fmt.Sprint("http://127.0.0.1:", FreePort(t))
	Equal(t, "error", stackToServe(t, nil).ListenConsole(ctx, strings.TrimPrefix(url, "http://127.0.0.1")), nil)
	Equal(t, "status", statusAt(url), 200)
	rebound := Must(http.NewRequest(http.MethodGet, url, nil))
	rebound.Host = "example.com"
	Equal(t, "status under another name", statusFrom(http.DefaultClient, rebound), 421)
	cancel()
	Eventually(t, "it stops", func() bool { return statusAt(url) == 0 })
}

func TestTheConnectionCapFollowsTheFile(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "scupper.yaml")
	Equal(t, "error", os.WriteFile(path, []byte("{}"), 0o600), nil)
	s := Must(New(Config{PolicyFile: path, DrainDelay: time.Millisecond, Logger: slog.New(slog.DiscardHandler)}))
	defer s.Close()
	release := make(chan struct{})
	addr, stop := startServing(t, s, &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if c, _, err := http.NewResponseController(w).Hijack(); err == nil {
			defer c.Close()
			_, _ = io.WriteString(c, "!")
			<-release
		}
	})})
	admitted := func() bool {
		c := Must(net.Dial("tcp", addr))
		t.Cleanup(func() { _ = c.Close() })
		_, _ = io.WriteString(c, "GET / HTTP/1.1\r\nHost: a\r\n\r\n")
		_, err := c.Read(make([]byte, 1))
		return err == nil
	}
	for range connectionsPerAddress + 1 {
		Equal(t, "admitted with no cap", admitted(), true)
	}
	Equal(t, "error", os.WriteFile(path, []byte("clients: direct"), 0o600), nil)
	Eventually(t, "the file applies", func() bool { return s.policy().Clients != nil })
	Equal(t, "admitted over the cap", admitted(), false)
	close(release)
	Equal(t, "Serve's result", stop(), nil)
}

func TestOptionsShadowCoversTheConnectionCap(t *testing.T) {
	s := Must(New(Config{Policy: &policy.Policy{Clients: new(keyfunc.Proxies)}, Options: scupper.Options{Shadow: true}}))
	defer s.Close()
	_, shadow := s.connectionCap()
	Equal(t, "shadow", shadow, true)
}
