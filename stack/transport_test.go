package stack_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/stack"
)

func call(transport http.RoundTripper, method, target string) error {
	response, err := transport.RoundTrip(Must(http.NewRequest(method, target, nil)))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

func TestEachHostHasItsAttempts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newApp(t, "hosts: {default: {breaker: off}, One.test: {attempts: 1}, 'two.test:443': {attempts: 2}}", stack.Config{})
		var calls int
		transport := a.Transport(Direct(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			calls++
			w.WriteHeader(http.StatusBadGateway)
		})))
		for line, want := range map[string]int{
			"GET http://ONE.test": 1, "GET https://one.test:8443": 1, "GET https://two.test": 2, "GET http://two.test": 3, "POST http://other.test": 1,
		} {
			method, target, _ := strings.Cut(line, " ")
			calls = 0
			Equal(t, "error", call(transport, method, target), nil)
			Equal(t, line, calls, want)
		}
	})
}

func TestTimeoutsOpenACircuitThatAReloadKeeps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newApp(t, "hosts: {default: {timeout: 200ms}}", stack.Config{})
		transport := a.Transport(RoundTripper(func(r *http.Request) (*http.Response, error) {
			<-r.Context().Done()
			return nil, r.Context().Err()
		}))
		began := time.Now()
		err := call(transport, "GET", "http://a.test")
		Equal(t, "timed out", errors.Is(err, context.DeadlineExceeded), true)
		Equal(t, "time", time.Since(began), 200*time.Millisecond)
		for i := 0; i < 30 && ReasonOf(err) == 0; i++ {
			err = call(transport, "GET", "http://a.test")
		}
		a.set("hosts: {a.test: {timeout: 1s}}")
		Equal(t, "reason", ReasonOf(call(transport, "GET", "http://a.test")), scupper.ReasonBreakerOpen)
	})
}

func TestAHostIsCappedOnlyIfThePolicySaysSo(t *testing.T) {
	for text, want := range map[string]int32{"{}": 0, "hosts: {default: {concurrency: 100}}": 100, "hosts: {a.test: {concurrency: 100}}": 50} {
		synctest.Test(t, func(t *testing.T) {
			transport := newApp(t, text, stack.Config{}).Transport(Direct(Sleeping(500 * time.Millisecond)))
			var refused atomic.Int32
			Parallel(300, func(i int) {
				if call(transport, "GET", []string{"http://a.test", "http://b.test"}[i%2]) != nil {
					refused.Add(1)
				}
			})
			Equal(t, text, refused.Load(), want)
		})
	}
}

func TestOnlyABodyOfKnownLengthMustNotStall(t *testing.T) {
	for length, cut := range map[int64]bool{-1: false, 2: true} {
		synctest.Test(t, func(t *testing.T) {
			transport := newApp(t, "hosts: {default: {timeout: 1s}}", stack.Config{}).Transport(RoundTripper(func(r *http.Request) (*http.Response, error) {
				body, writer := io.Pipe()
				context.AfterFunc(r.Context(), func() { writer.CloseWithError(r.Context().Err()) })
				time.AfterFunc(time.Minute, func() { _ = writer.Close() })
				return &http.Response{StatusCode: http.StatusOK, ContentLength: length, Body: body}, nil
			}))
			Equal(t, fmt.Sprint("cut with length ", length), call(transport, "GET", "http://a.test") != nil, cut)
		})
	}
}

func TestAGatewayPassesUpgrades(t *testing.T) {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, buffered, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
		_, _ = io.Copy(conn, buffered)
	}))
	defer upstream.Close()
	guards := Must(stack.New(stack.Config{Policy: parsed("{stream: true, hosts: {default: {timeout: 1m, concurrency: 5}}}")}))
	defer guards.Close()
	proxy := httputil.NewSingleHostReverseProxy(Must(url.Parse(upstream.URL)))
	proxy.Transport = guards.Transport(nil)
	gateway := httptest.NewServer(Must(guards.Wrap(proxy)))
	defer gateway.Close()

	conn := Must(net.Dial("tcp", gateway.Listener.Addr().String()))
	defer conn.Close()
	fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
	replies := bufio.NewReader(conn)
	Equal(t, "status", Must(http.ReadResponse(replies, nil)).StatusCode, 101)
	fmt.Fprintln(conn, "hello")
	Equal(t, "echo", Must(replies.ReadString('\n')), "hello\n")
}
