package breaker_test

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/breaker"
	"github.com/scupper-go/scupper/bulkhead"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
)

// backend behaves as the path says.
var backend = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/hang":
		<-r.Context().Done()
	case "/refused":
		scupper.WriteError(w, r, &scupper.Rejection{})
	case "/panic":
		panic("failed")
	case "/stream":
		w.(http.Flusher).Flush()
		time.Sleep(time.Hour)
	case "/poll":
		scupper.RecordOf(w).MarkStream()
		time.Sleep(time.Hour)
	case "/upload":
		if _, err := io.ReadAll(r.Body); err != nil {
			w.WriteHeader(http.StatusInternalServerError)
		}
	default:
		w.WriteHeader(Must(strconv.Atoi(r.URL.Path[1:])))
	}
})

type slowUpload struct{}

func (slowUpload) Read([]byte) (int, error) {
	time.Sleep(time.Minute)
	return 0, io.EOF
}

func TestWhatCountsOnAHandler(t *testing.T) {
	timedOut := func(r *http.Request) *http.Request {
		ctx, cancel := context.WithTimeout(r.Context(), 100*ms)
		time.AfterFunc(sec, cancel)
		return r.WithContext(ctx)
	}
	left := func(r *http.Request) *http.Request {
		ctx, cancel := context.WithCancel(r.Context())
		time.AfterFunc(100*ms, cancel)
		return r.WithContext(ctx)
	}
	upload := func(body io.Reader) func(*http.Request) *http.Request {
		return func(*http.Request) *http.Request { return httptest.NewRequest("POST", "/upload", body) }
	}
	for name, test := range map[string]struct {
		path   string
		change func(*http.Request) *http.Request
		opens  bool
	}{
		"500": {"/500", nil, true}, "404": {"/404", nil, false}, "429": {"/429", nil, false}, "panic": {"/panic", nil, true},
		"timeout": {"/hang", timedOut, true}, "caller left": {"/hang", left, false}, "local refusal": {"/refused", nil, false},
		"stream": {"/stream", nil, false}, "long poll": {"/poll", nil, false},
		"slow upload": {"/", upload(slowUpload{}), false}, "broken upload": {"/", upload(iotest.ErrReader(errDown)), false},
	} {
		with(t, name, breaker.Config{}, func(r rig) {
			h := r.Handler(backend)
			Serve(h, Request("GET /200"))
			time.AfterFunc(30*sec, func() { r.State("") })
			Parallel(100, func(int) {
				request := Request("GET " + test.path)
				if test.change != nil {
					request = test.change(request)
				}
				Panics(func() { Serve(h, request) })
			})
			Equal(r.t, "opened", r.States() != "", test.opens)
		})
	}
}

func TestHandlerKeysRefusalAndFallback(t *testing.T) {
	for want, fallback := range map[int]http.Handler{503: nil, 200: OK} {
		with(t, "", breaker.Config{Key: keyfunc.Query("db"), WindowCalls: 1, OpenFor: 30 * sec, FallbackHandler: fallback}, func(r rig) {
			h := r.Handler(backend)
			Equal(r.t, "the failure is passed on", Serve(h, Request("GET /500?db=a")).Code, 500)
			time.Sleep(10500 * ms)
			w := Serve(h, Request("GET /204?db=a"))
			Equal(r.t, "status", w.Code, want)
			Equal(r.t, "Retry-After is the time left", w.Header().Get("Retry-After") == "20", fallback == nil)
			Equal(r.t, "another key", Serve(h, Request("GET /204?db=b")).Code, 204)
		})
	}
}

func TestTransportOnRealServers(t *testing.T) {
	for name, test := range map[string]struct {
		path    string
		timeout time.Duration
		cancel  bool
		opens   bool
	}{
		"500": {"/500", 0, false, true}, "404": {"/404", 0, false, false},
		"Client.Timeout": {"/hang", 20 * ms, false, true}, "caller left": {"/hang", 0, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			sick, healthy := httptest.NewServer(backend), httptest.NewServer(backend)
			defer sick.Close()
			defer healthy.Close()
			b := Must(breaker.New(breaker.Config{WindowCalls: 30, MinCalls: 30, FailureRate: 1, OpenFor: time.Hour}))
			client := &http.Client{Transport: b.Transport(nil), Timeout: test.timeout}
			defer client.CloseIdleConnections()
			Parallel(30, func(int) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				if test.cancel {
					time.AfterFunc(20*ms, cancel)
				}
				_, _ = client.Do(Must(http.NewRequestWithContext(ctx, "HEAD", sick.URL+test.path, nil)))
			})
			client.Timeout = 0
			_, err := client.Head(sick.URL + "/200")
			Equal(t, "refused", ReasonOf(err) == scupper.ReasonBreakerOpen, test.opens)
			Equal(t, "another host", Must(client.Head(healthy.URL+"/200")).StatusCode, 200)
		})
	}
}

func TestCallersOwnFaultsDoNotCountOnATransport(t *testing.T) {
	with(t, "", breaker.Config{}, func(r rig) {
		places := Must(bulkhead.New(bulkhead.Config{MaxConcurrent: 2, MaxQueue: 100}))
		upstream := Direct(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(50 * ms)
			backend(w, r)
		}))
		send := func(next http.RoundTripper, timeout time.Duration, body io.Reader) {
			ctx, cancel := context.WithTimeout(r.t.Context(), timeout)
			defer cancel()
			if response, err := r.Transport(next).RoundTrip(httptest.NewRequestWithContext(ctx, "POST", "http://a.test/upload", body)); err == nil {
				_ = response.Body.Close()
			}
		}
		send(upstream, time.Hour, nil)
		time.AfterFunc(30*sec, func() { r.State("a.test") })
		for _, body := range []io.Reader{slowUpload{}, iotest.ErrReader(errDown)} {
			Parallel(50, func(int) { send(upstream, time.Hour, body) })
		}
		Parallel(100, func(int) { send(places.Transport(upstream), 320*ms, nil) })
		Equal(r.t, "states", r.States(), "")
	})
}

func TestStalledUploadGivesUpItsProbe(t *testing.T) {
	with(t, "", breaker.Config{WindowCalls: 1, OpenFor: sec, Probes: 1}, func(r rig) {
		h := r.Handler(backend)
		Serve(h, Request("GET /500"))
		time.Sleep(sec)
		time.AfterFunc(30*sec, func() { Equal(r.t, "status", Serve(h, Request("GET /200")).Code, 200) })
		Serve(h, httptest.NewRequest("POST", "/upload", slowUpload{}))
		Equal(r.t, "states", r.States(), "open half_open normal")
	})
}

func TestTransportFallback(t *testing.T) {
	b := Must(breaker.New(breaker.Config{FallbackResponse: func(_ *http.Request, rej *scupper.Rejection) (*http.Response, error) {
		return &http.Response{Status: rej.Reason.String()}, nil
	}}))
	b.ForceOpen("a.test")
	Equal(t, "status", Must(b.Transport(Direct(OK)).RoundTrip(Request("GET https://A.test:443/"))).Status, "breaker_open")
}

func TestSlowDownloadIsTimedToItsFirstBytes(t *testing.T) {
	with(t, "", breaker.Config{WindowCalls: 1, SlowCall: sec}, func(r rig) {
		h := r.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			file := io.MultiReader(strings.NewReader(strings.Repeat("x", 2000)), slowUpload{})
			Equal(r.t, "bytes copied", Must(io.Copy(w, struct{ io.Reader }{file})), 2000)
		}))
		Equal(r.t, "bytes sent", Serve(h, Request("GET /")).Body.Len(), 2000)
		Equal(r.t, "states", r.States(), "")
	})
}

func TestClientThatLeftIsNoSuccess(t *testing.T) {
	with(t, "", breaker.Config{WindowCalls: 1, Probes: 1, OpenFor: sec}, func(r rig) {
		r.calls(1, 0, errDown)
		time.Sleep(sec)
		ctx, cancel := context.WithCancel(r.t.Context())
		h := r.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			cancel()
			scupper.WriteError(w, r, ctx.Err())
		}))
		Equal(r.t, "status", Serve(h, Request("GET /").WithContext(ctx)).Code, 499)
		Equal(r.t, "state", r.State(""), breaker.StateHalfOpen)
	})
}

func TestAnswerDoesNotWaitForABodyThatWasNotAskedFor(t *testing.T) {
	server := httptest.NewServer(Must(breaker.New(breaker.Config{})).Handler(backend))
	defer server.Close()
	conn := Must(net.Dial("tcp", server.Listener.Addr().String()))
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(10 * sec))
	Must(io.WriteString(conn, "POST /401 HTTP/1.1\r\nHost: test\r\nExpect: 100-continue\r\nContent-Length: 5\r\n\r\n"))
	line, _ := bufio.NewReader(conn).ReadString('\n')
	Equal(t, "status line", line, "HTTP/1.1 401 Unauthorized\r\n")
}

func TestHandlerHandsBackTheFormAndPattern(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /files", func(_ http.ResponseWriter, r *http.Request) { _ = r.ParseMultipartForm(1) })
	r := httptest.NewRequest("POST", "/files", strings.NewReader("--b--\r\n"))
	r.Header.Set("Content-Type", "multipart/form-data; boundary=b")
	Serve(Must(breaker.New(breaker.Config{})).Handler(mux), r)
	Equal(t, "has the form", r.MultipartForm != nil, true)
	Equal(t, "pattern", r.Pattern, "POST /files")
}
