package bulkhead_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/bulkhead"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/retry"
)

// site reads a POST's body, and sends /endless for as long as it can.
var site = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	defer r.Body.Close()
	if r.Method == http.MethodPost {
		_, _ = io.Copy(io.Discard, r.Body)
	}
	for chunk := make([]byte, 1<<20); r.URL.Path == "/endless"; {
		if _, err := w.Write(chunk); err != nil {
			return
		}
	}
})

// hog sends a request on each of n connections, and returns once all have places.
func hog(t *testing.T, b *bulkhead.Bulkhead, server *httptest.Server, n int, request string) (last net.Conn) {
	for i := range n {
		conn := Must(net.Dial("tcp", server.Listener.Addr().String()))
		t.Cleanup(func() { _ = conn.Close() })
		Must(io.WriteString(conn, request))
		if last = conn; i >= n-2 {
			Eventually(t, "they are in", func() bool { return b.Stats().InFlight == i+1 })
		}
	}
	return last
}

func TestStalledUploadsAndReadersGiveWay(t *testing.T) {
	for places, request := range map[int]string{
		100: "POST /?client=hog HTTP/1.1\r\nHost: test\r\nContent-Length: 100\r\n\r\nx",
		2:   "GET /endless?client=hog HTTP/1.1\r\nHost: test\r\n\r\n",
	} {
		b := Must(bulkhead.New(bulkhead.Config{MaxConcurrent: places, MaxWait: time.Minute, Key: keyfunc.Query("client")}))
		server := httptest.NewServer(b.Handler(site))
		t.Cleanup(server.Close)
		hog(t, b, server, places, request)
		Equal(t, "another client's status", Must(server.Client().Head(server.URL+"?client=other")).StatusCode, 200)
		Equal(t, "recalled", b.Stats().Recalled, 1)
	}
}

func TestRecalledUploadIsToldAndItsConnectionEnds(t *testing.T) {
	b := Must(bulkhead.New(bulkhead.Config{MaxConcurrent: 1, Key: keyfunc.Query("client")}))
	server := httptest.NewServer(b.Handler(site))
	t.Cleanup(server.Close)
	conn := bufio.NewReader(hog(t, b, server, 1, "POST /?client=hog HTTP/1.1\r\nHost: test\r\nContent-Length: 100\r\n\r\nx"))
	Eventually(t, "another is served", func() bool { return Must(server.Client().Head(server.URL)).StatusCode == 200 })
	response := Must(http.ReadResponse(conn, nil))
	Equal(t, "status", response.StatusCode, 503)
	Equal(t, "the reason is given", strings.Contains(string(Must(io.ReadAll(response.Body))), "recalled"), true)
	Equal(t, "the connection is to close", response.Close, true)
}

func TestRecalledDownloadIsBrokenOff(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		b := Must(bulkhead.New(bulkhead.Config{MaxConcurrent: 2, MaxWait: time.Minute, Key: keyfunc.Query("client")}))
		server := httptest.NewUnstartedServer(b.Handler(site))
		server.EnableHTTP2 = http2
		server.StartTLS()
		first, second := Must(server.Client().Get(server.URL+"/endless?client=hog")), Must(server.Client().Get(server.URL+"/endless?client=hog"))
		Equal(t, "another client's status", Must(server.Client().Head(server.URL+"?client=other")).StatusCode, 200)
		broken := 0
		for _, response := range []*http.Response{first, second} {
			n, err := io.CopyN(io.Discard, response.Body, 32<<20)
			if n < 32<<20 && !errors.Is(err, io.EOF) {
				broken++
			}
			_ = response.Body.Close()
		}
		Equal(t, "downloads that failed", broken, 1)
		server.Close()
	}
}

// paced is a body, or a response's writer, that moves so many bytes every 100 ms for five seconds.
type paced struct {
	http.ResponseWriter
	bytes, done int
}

func (p *paced) Read(b []byte) (int, error) {
	time.Sleep(100 * ms)
	if p.done++; p.done > 50 {
		return 0, io.EOF
	}
	return min(len(b), p.bytes), nil
}

func (p *paced) Write(b []byte) (int, error) {
	time.Sleep(100 * ms * time.Duration(len(b)) / time.Duration(p.bytes))
	return len(b), nil
}

func TestOnlyStuckWorkIsRecalled(t *testing.T) {
	download := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 1<<20)) })
	hang := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = lasting(time.Minute)(r.Context())
		w.Header().Set("Set-Cookie", "a=b")
		w.WriteHeader(200)
	})
	for name, test := range map[string]struct {
		method   string
		handler  http.Handler
		bytes    int
		recalled int64
	}{
		"a steady upload": {"POST", site, 1000, 0}, "a trickle": {"POST", site, 1, 1}, "a steady download": {"GET", download, 20_000, 0},
		"a hung read": {"GET", hang, 1, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			events := new(Events)
			b := Must(bulkhead.New(bulkhead.Config{MaxConcurrent: 4, Options: scupper.Options{Observer: events}}))
			var (
				hogs    sync.WaitGroup
				refused atomic.Int64
			)
			for range 4 {
				hogs.Go(func() {
					w := httptest.NewRecorder()
					b.Handler(test.handler).ServeHTTP(&paced{ResponseWriter: w, bytes: 20_000}, httptest.NewRequest(test.method, "/", &paced{bytes: test.bytes}))
					if w.Code == 503 && w.Header().Get("Set-Cookie") == "" {
						refused.Add(1)
					}
				})
			}
			time.Sleep(ms)
			Equal(t, name+" gave way", Serve(b.Handler(OK), from(1, Request("GET /"))).Code == 200, test.recalled > 0)
			hogs.Wait()
			Equal(t, name+" was refused", refused.Load(), test.recalled)
			Equal(t, name+" was reported", events.Of(scupper.EventRefused)[0].Reason == scupper.ReasonRecalled, test.recalled > 0)
			idle(t, b)
		})
	}
}

func TestGuaranteedPlacesAreNotRecalled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := Must(bulkhead.New(bulkhead.Config{MaxConcurrent: 10, Guaranteed: 5}))
		for i := range 10 {
			go toHost(t.Context(), b, i%2, lasting(time.Minute))
		}
		time.Sleep(time.Second)
		Equal(t, "a third host was served", toHost(t.Context(), b, 2, lasting(0)), false)
		Equal(t, "in flight", b.Stats().InFlight, 10)
	})
}

func TestCallsThatGiveWay(t *testing.T) {
	upstream := RoundTripper(func(r *http.Request) (*http.Response, error) {
		if r.Body != nil {
			defer r.Body.Close()
			if _, err := io.Copy(io.Discard, r.Body); err != nil {
				return nil, err
			}
		}
		if r.URL.Path == "/hang" {
			if err := lasting(time.Minute)(r.Context()); err != nil {
				return nil, err
			}
		}
		return &http.Response{Body: io.NopCloser(strings.NewReader("body"))}, nil
	})
	for line, recalled := range map[string]int64{"GET /hang": 1, "GET /unread": 1, "PUT /stalled": 1, "POST /hang": 0, "POST /unread": 0} {
		synctest.Test(t, func(t *testing.T) {
			b := Must(bulkhead.New(bulkhead.Config{MaxConcurrent: 4}))
			method, path, _ := strings.Cut(line, " ")
			var (
				calls  sync.WaitGroup
				failed atomic.Int64
			)
			for range 4 {
				calls.Go(func() {
					var body io.Reader
					if path == "/stalled" {
						reader, writer := io.Pipe()
						time.AfterFunc(time.Minute, func() { _ = writer.Close() })
						body = reader
					}
					response, err := b.Transport(upstream).RoundTrip(Must(http.NewRequest(method, "http://slow.test"+path, body)))
					if time.Sleep(time.Minute); err == nil {
						_, err = io.ReadAll(response.Body)
					}
					if ReasonOf(err) == scupper.ReasonRecalled {
						failed.Add(1)
					}
				})
			}
			time.Sleep(ms)
			Equal(t, line+" gave way", toHost(context.Background(), b, 1, lasting(0)), recalled > 0)
			calls.Wait()
			Equal(t, line+" failed", failed.Load(), recalled)
			idle(t, b)
		})
	}
}

func TestRecalledRedirectIsNotRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var hung atomic.Int64
		b := Must(bulkhead.New(bulkhead.Config{MaxConcurrent: 4}))
		client := http.Client{Transport: Must(retry.New(retry.Config{})).Transport(b.Transport(RoundTripper(func(r *http.Request) (*http.Response, error) {
			if r.Response == nil {
				return &http.Response{StatusCode: http.StatusFound, Header: http.Header{"Location": {"/hang"}}, Body: http.NoBody}, nil
			}
			hung.Add(1)
			return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, lasting(time.Minute)(r.Context())
		})))}
		var calls sync.WaitGroup
		for range 4 {
			calls.Go(func() {
				_, err := client.Get("http://slow.test/")
				Equal(t, "reason", ReasonOf(err), 0)
			})
			time.Sleep(ms)
		}
		Equal(t, "gave way", toHost(context.Background(), b, 1, lasting(0)), true)
		calls.Wait()
		Equal(t, "sent", hung.Load(), 4)
		Equal(t, "refused", b.Stats().Refused, 0)
	})
}

func TestHijackedConnectionIsNotRecalled(t *testing.T) {
	t.Parallel()
	b := Must(bulkhead.New(bulkhead.Config{MaxConcurrent: 2, MaxWait: 1200 * ms, Key: keyfunc.Query("client")}))
	server := httptest.NewServer(b.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			defer conn.Close()
			_, _ = io.Copy(io.Discard, conn)
		}
	})))
	t.Cleanup(server.Close)
	hog(t, b, server, 2, "GET /?client=hog HTTP/1.1\r\nHost: test\r\n\r\n")
	Equal(t, "another client's status", Must(server.Client().Head(server.URL+"?client=other")).StatusCode, 503)
	Equal(t, "recalled", b.Stats().Recalled, 0)
}
