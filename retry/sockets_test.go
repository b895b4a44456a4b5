package retry_test

import (
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/breaker"
	"github.com/scupper-go/scupper/bulkhead"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/retry"
)

// counted returns a client with one connection for each host, and its attempts.
func counted(t *testing.T, config retry.Config) (*http.Client, *atomic.Int64) {
	config.BaseDelay = ms
	transport, attempts := &http.Transport{MaxConnsPerHost: 1}, new(atomic.Int64)
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: Must(retry.New(config)).Transport(RoundTripper(func(r *http.Request) (*http.Response, error) {
		attempts.Add(1)
		return transport.RoundTrip(r)
	}))}, attempts
}

func serve(t *testing.T, h http.HandlerFunc) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

func TestBodiesAreReplayedOrSentOnce(t *testing.T) {
	bodies := new(Log)
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength > 0 {
			Must(io.Copy(bodies, r.Body))
		}
		w.Header().Set("Connection", "close")
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	client, attempts := counted(t, retry.Config{})
	request := Must(http.NewRequest("PUT", url, strings.NewReader("data ")))
	bodyOf(Must(client.Do(request)))
	Equal(t, "bodies", bodies.String(), "data data data ")
	Equal(t, "headers added to the caller's request", len(request.Header), 0)

	endless, writer := io.Pipe()
	defer writer.Close()
	go func() { _, _ = writer.Write([]byte("the start")) }()
	bodyOf(Must(client.Do(Must(http.NewRequest("PUT", url, endless)))))
	Equal(t, "attempts", attempts.Load(), 3+1)
}

func TestOnlyWhatIsSafeAndHopefulIsRetried(t *testing.T) {
	dropping := serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	untrusted := httptest.NewUnstartedServer(OK)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	closed := "http://127.0.0.1:" + strconv.Itoa(FreePort(t))

	for name, test := range map[string]struct {
		method, url, header string
		config              retry.Config
		attempts            int64
	}{
		"GET, dropped":       {"GET", dropping, "A", retry.Config{}, 3},
		"POST, dropped":      {"POST", dropping, "A", retry.Config{}, 1},
		"POST with a key":    {"POST", dropping, "Idempotency-Key", retry.Config{}, 3},
		"POST by opt-in":     {"POST", dropping, "A", retry.Config{Idempotent: func(*http.Request) bool { return true }}, 3},
		"POST, never sent":   {"POST", closed, "A", retry.Config{}, 3},
		"bad certificate":    {"GET", untrusted.URL, "A", retry.Config{}, 1},
		"invalid header":     {"GET", dropping, "A B", retry.Config{}, 1},
		"unsupported scheme": {"GET", strings.Replace(dropping, "http", "ftp", 1), "A", retry.Config{}, 1},
	} {
		client, attempts := counted(t, test.config)
		request := Must(http.NewRequest(test.method, test.url, strings.NewReader("data")))
		request.Header.Set(test.header, "1")
		_, err := client.Do(request)
		Equal(t, name+" failed", err != nil, true)
		Equal(t, name, attempts.Load(), test.attempts)
	}
}

func TestEarlierResponsesFreeTheirConnection(t *testing.T) {
	var connections atomic.Int64
	server := httptest.NewUnstartedServer(&failing{status: 503})
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	client, _ := counted(t, retry.Config{})
	for range 30 { // on past the end of the budget
		Equal(t, "body", bodyOf(Must(client.Get(server.URL)))[:7], "attempt")
	}
	Equal(t, "connections", connections.Load(), 1)

	for _, chunk := range []int{0, 4096} { // one that stalls, one that never ends
		url := serve(t, func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(http.StatusServiceUnavailable)
			for r.Context().Err() == nil {
				_, _ = w.Write(make([]byte, chunk))
				w.(http.Flusher).Flush()
				time.Sleep(ms)
			}
		})
		client, attempts := counted(t, retry.Config{})
		Equal(t, "closing the last", Must(client.Get(url)).Body.Close(), nil)
		Equal(t, "attempts", attempts.Load(), 3)
	}
}

func TestAttemptTimeoutSparesTheBody(t *testing.T) {
	const timeout = 500 * ms
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Retry-Attempt") == "" {
			<-r.Context().Done()
			return
		}
		w.(http.Flusher).Flush()
		time.Sleep(2 * timeout)
		_, _ = io.WriteString(w, "whole")
	})
	client, _ := counted(t, retry.Config{AttemptTimeout: timeout, Attempts: 10})
	Equal(t, "body", bodyOf(Must(client.Get(url))), "whole")
}

func TestWholeOutgoingStack(t *testing.T) {
	backend := &failing{status: 503}
	circuit := Must(breaker.New(breaker.Config{WindowCalls: 2, OpenFor: time.Hour}))
	places := Must(bulkhead.New(bulkhead.Config{MaxConcurrent: 1}))
	client := &http.Client{Transport: Must(retry.New(retry.Config{BaseDelay: ms})).Transport(circuit.Transport(places.Transport(nil)))}
	defer client.CloseIdleConnections()
	url := serve(t, backend.ServeHTTP)

	Equal(t, "body when the third attempt is refused", bodyOf(Must(client.Get(url))), `attempt "1"`)
	_, err := client.Get(url)
	Equal(t, "reason", ReasonOf(err), scupper.ReasonBreakerOpen)
	Equal(t, "calls", backend.calls.Load(), 2)
	Equal(t, "refusals", circuit.Stats().Refused, 2)
	Equal(t, "places held", places.Stats().InFlight, 0)
}

func TestAPostWhoseHandshakeIsCutIsRetried(t *testing.T) {
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = conn.Read(make([]byte, 4096))
			_ = conn.Close()
		}
	}()
	client, attempts := counted(t, retry.Config{})
	_, err := client.Post("https://"+listener.Addr().String(), "text/plain", strings.NewReader("data"))
	Equal(t, "failed", err != nil, true)
	Equal(t, "attempts", attempts.Load(), 3)
}

func TestAPostThatNetHTTPReplayedIsNoRejection(t *testing.T) {
	server := httptest.NewUnstartedServer(nil)
	server.Config.Handler = http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			Must(io.ReadAll(r.Body))
			_ = server.Listener.Close()
			panic(http.ErrAbortHandler)
		}
	})
	server.Start()
	defer server.Close()
	circuit := Must(breaker.New(breaker.Config{Failures: 1, OpenFor: time.Hour}))
	client := &http.Client{Transport: Must(retry.New(retry.Config{BaseDelay: ms})).Transport(circuit.Transport(server.Client().Transport))}
	bodyOf(Must(client.Get(server.URL)))
	request := Must(http.NewRequest("POST", server.URL, strings.NewReader("data")))
	request.Header.Set("Idempotency-Key", "1")
	_, err := client.Do(request)
	Equal(t, "refusals", circuit.Stats().Refused, 1)
	Equal(t, "a plain error", err != nil && ReasonOf(err) == 0, true)
}
