package scupper_test

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/breaker"
	. "github.com/scupper-go/scupper/internal/testkit"
)

// newProxy returns a proxy to an upstream that reads each request, and then behaves as its path says.
func newProxy(t *testing.T, transport http.RoundTripper) *httputil.ReverseProxy {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch r.URL.Path {
		case "/hang":
			<-r.Context().Done()
		case "/drop":
			panic(http.ErrAbortHandler)
		case "/nonsense":
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nsecret\r\n\r\n")
			_ = conn.Close()
		}
	}))
	t.Cleanup(upstream.Close)
	proxy := httputil.NewSingleHostReverseProxy(Must(url.Parse(upstream.URL)))
	proxy.Transport, proxy.ErrorHandler = transport, scupper.WriteProxyError
	return proxy
}

func TestProxyErrorsSayWhoseFaultTheyAre(t *testing.T) {
	const chunked = " HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n"
	get := func(path string) string { return "GET " + path + " HTTP/1.1\r\nHost: a\r\n\r\n" }
	for name, c := range map[string]struct {
		request   string
		transport http.RoundTripper
		hangUp    bool
		status    int
	}{
		"healthy":          {request: get("/"), status: 200},
		"dropped":          {request: get("/drop"), status: 502},
		"nonsense":         {request: "POST /nonsense" + chunked + "0\r\n\r\n", status: 502},
		"slow":             {request: "POST /hang" + chunked + "0\r\n\r\n", transport: &http.Transport{ResponseHeaderTimeout: time.Millisecond}, status: 504},
		"slow to dial":     {request: "POST /" + chunked + "0\r\n\r\n", transport: &http.Transport{DialContext: (&net.Dialer{Timeout: 1}).DialContext}, status: 504},
		"gone":             {request: get("/hang"), hangUp: true, status: 499},
		"cut body":         {request: "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nabc", hangUp: true, status: 499},
		"too large":        {request: "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 11\r\n\r\n0123456789a", status: 413},
		"too many chunks":  {request: "POST /" + chunked + "b\r\n0123456789a\r\n0\r\n\r\n", status: 413},
		"bad chunk length": {request: "POST /" + chunked + "zz\r\n", status: 400},
		"bad chunk end":    {request: "POST /" + chunked + "1\r\nabc\r\n", status: 400},
		"bad trailer":      {request: "POST /" + chunked + "0\r\nsecret\r\n\r\n", status: 400},
		"bad upgrade":      {request: "GET / HTTP/1.1\r\nHost: a\r\nConnection: upgrade\r\nUpgrade: secreté\r\n\r\n", status: 400},
	} {
		t.Run(name, func(t *testing.T) {
			circuit := Must(breaker.New(breaker.Config{Failures: 1, OpenFor: time.Hour}))
			gateway := httptest.NewServer(circuit.Handler(http.MaxBytesHandler(newProxy(t, c.transport), 10)))
			defer gateway.Close()
			conn := Must(net.Dial("tcp", gateway.Listener.Addr().String()))
			defer conn.Close()
			Must(io.WriteString(conn, c.request))
			if c.hangUp {
				Equal(t, "half-close", conn.(*net.TCPConn).CloseWrite(), nil)
			}
			response := Must(http.ReadResponse(bufio.NewReader(conn), nil))
			body := string(Must(io.ReadAll(response.Body)))
			Equal(t, "status", response.StatusCode, c.status)
			Equal(t, "leak in "+body, strings.Contains(body, "secret") || strings.Contains(body, "127.0.0.1"), false)
			next := Must(gateway.Client().Head(gateway.URL))
			Equal(t, "the outer breaker is open", next.StatusCode == 503, c.status >= 500)
		})
	}
}

func TestAStalledUploadIsTheClientsFault(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		proxy := newProxy(t, nil)
		gateway := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(20 * time.Millisecond))
			proxy.ServeHTTP(w, r)
		}))
		gateway.EnableHTTP2 = http2
		gateway.StartTLS()
		body, sender := io.Pipe()
		response := Must(gateway.Client().Post(gateway.URL, "text/plain", body))
		// The HTTP/1 server also cancels the request, and the transport may notice that first.
		if status := response.StatusCode; status != 408 && (http2 || status != 499) {
			t.Errorf("the status over %s is %d", response.Proto, status)
		}
		_, _ = sender.Close(), response.Body.Close()
		gateway.Close()
	}
}

func TestAProxyPassesOnItsTransportsRefusal(t *testing.T) {
	proxy := newProxy(t, Must(breaker.New(breaker.Config{Failures: 1, OpenFor: time.Hour})).Transport(nil))
	Equal(t, "first status", Serve(proxy, Request("GET /drop")).Code, 502)

	recorder := httptest.NewRecorder()
	w, rec := scupper.Track(recorder)
	proxy.ServeHTTP(w, Request("GET /"))
	Equal(t, "status", recorder.Code, 503)
	Equal(t, "has Retry-After", recorder.Header().Get("Retry-After") != "", true)
	Equal(t, "reason in the record", rec.Rejection().Reason, scupper.ReasonBreakerOpen)
}

func TestAProxysMissedDeadlineIs504(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	Equal(t, "status", Serve(newProxy(t, nil), Request("GET /hang").WithContext(ctx)).Code, 504)
}
