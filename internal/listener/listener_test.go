package listener

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scupper-go/scupper"
	. "github.com/scupper-go/scupper/internal/testkit"
)

const patience = time.Second

var trusting = &tls.Config{InsecureSkipVerify: true} //nolint:gosec // the server is the test's own

// The ways in which a server can be served.
const plain, secure, bypassed = "plain", "TLS", "a TLS listener"

type fixture struct {
	*Guard
	t         *testing.T
	addr, way string
	limit     atomic.Int64
	signed    atomic.Int64
	refusals  Events
}

func serve(t *testing.T, way string, handler http.HandlerFunc) *fixture {
	l := Must(net.Listen("tcp", "127.0.0.1:0"))
	f := &fixture{t: t, addr: l.Addr().String(), way: way}
	f.Guard = New(Config{Cap: func() (int, bool) { return int(f.limit.Load()), false }, BodyPatience: patience, WriteStall: patience, Observer: &f.refusals})
	server := &http.Server{ErrorLog: ErrorLog(slog.New(slog.DiscardHandler)), Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength != 0 {
			r = WatchBody(r, patience)
		}
		handler(w, r)
	})
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	server.TLSConfig = &tls.Config{NextProtos: []string{"h2", "http/1.1"}, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		f.signed.Add(1)
		return &donor.TLS.Certificates[0], nil
	}}
	if way == bypassed {
		l = tls.NewListener(l, server.TLSConfig.Clone())
	}
	go func() { _ = f.Serve(server, l, way == secure) }()
	t.Cleanup(func() { _ = server.Close() })
	return f
}

func everyWay(t *testing.T, test func(t *testing.T, way string)) {
	t.Parallel()
	ways := []string{plain, secure, bypassed}
	Parallel(len(ways), func(i int) { t.Run(ways[i], func(t *testing.T) { test(t, ways[i]) }) })
}

// send opens a connection and writes text to it. A failure shows when reading.
func (f *fixture) send(text string) net.Conn {
	c := Must(net.Dial("tcp", f.addr))
	if f.way != plain {
		c = tls.Client(c, trusting)
	}
	f.t.Cleanup(func() { _ = c.Close() })
	_ = c.SetDeadline(time.Now().Add(20 * time.Second))
	_, _ = io.WriteString(c, text)
	return c
}

func (f *fixture) get(path string) net.Conn {
	return f.send("GET " + path + " HTTP/1.1\r\nHost: test\r\n\r\n")
}

func (f *fixture) count(match func(*conn) bool) (n int) {
	f.addresses.mu.Lock()
	defer f.addresses.mu.Unlock()
	for c := range f.addresses.open[netip.MustParseAddr("127.0.0.1")] {
		if match(c) {
			n++
		}
	}
	return n
}

func status(c net.Conn) int {
	response, err := http.ReadResponse(bufio.NewReader(c), nil)
	if err != nil {
		return 0
	}
	_ = response.Body.Close()
	return response.StatusCode
}

func closedByServer(c net.Conn) bool {
	_, err := io.Copy(io.Discard, c)
	return !errors.Is(err, os.ErrDeadlineExceeded)
}

func TestCapClosesIdleConnectionsFirstAndCountsHijackedOnes(t *testing.T) {
	everyWay(t, func(t *testing.T, way string) {
		hijacked := make(chan net.Conn, 4)
		f := serve(t, way, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/hijack" {
				c, _, _ := http.NewResponseController(w).Hijack()
				hijacked <- c
			}
		})
		idle := f.get("/")
		Equal(t, "status", status(idle), 200)
		Eventually(t, "it is idle", func() bool { return f.count(func(c *conn) bool { return c.is(http.StateIdle) }) == 1 })
		f.limit.Store(2)
		f.get("/hijack")
		first := <-hijacked
		last := f.get("/hijack")
		second := <-hijacked
		Equal(t, "the idle one was closed", closedByServer(idle), true)
		Equal(t, "status over the cap", status(f.get("/")), 0)
		Equal(t, "refused", f.refusals.Of(scupper.EventRefused)[0].Key, "127.0.0.1")

		_ = first.Close()
		Eventually(t, "there is room", func() bool { return status(f.get("/")) == 200 })
		Equal(t, "CloseWrite", second.(interface{ CloseWrite() error }).CloseWrite(), nil)
		Equal(t, "the client saw the end", closedByServer(last), true)
		_ = second.Close()
	})
}

func TestAddressOf(t *testing.T) {
	for peer, want := range map[string]string{"[2001:db8::1:2%eth0]:1": "2001:db8::", "[::ffff:192.0.2.1]:1": "192.0.2.1"} {
		Equal(t, peer, addressOf(net.TCPAddrFromAddrPort(netip.MustParseAddrPort(peer))).String(), want)
	}
	Equal(t, "a Unix socket has one", addressOf(&net.UnixAddr{Name: "@"}).IsValid(), false)
}

func readAll(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/unread" {
		return
	}
	if _, err := io.Copy(io.Discard, r.Body); err != nil {
		w.WriteHeader(http.StatusRequestTimeout)
		return
	}
	select {
	case <-time.After(patience * 5 / 4):
	case <-r.Context().Done():
		w.WriteHeader(http.StatusGone)
	}
}

func TestStalledBodiesAreCutEvenIfNoHandlerReadsThem(t *testing.T) {
	everyWay(t, func(t *testing.T, way string) {
		f := serve(t, way, readAll)
		var stalled []net.Conn
		for _, head := range []string{"POST / HTTP/1.1", "POST /unread HTTP/1.1", "OPTIONS * HTTP/1.1", "POST / HTTP/1.1\r\nExpect: much"} {
			stalled = append(stalled, f.send(head+"\r\nHost: test\r\nConnection: close\r\nContent-Length: 100\r\n\r\nx"))
		}
		for _, c := range stalled {
			Equal(t, "closed", closedByServer(c), true)
		}
	})
}

func TestUploadsLastWhileTheyProgress(t *testing.T) {
	everyWay(t, func(t *testing.T, way string) {
		f := serve(t, way, readAll)
		url := "https://" + f.addr
		if way == plain {
			url = "http://" + f.addr
		}
		Parallel(4, func(i int) {
			major, stalls := 1+i%2, i >= 2
			transport := &http.Transport{TLSClientConfig: trusting.Clone(), Protocols: new(http.Protocols)}
			defer transport.CloseIdleConnections()
			transport.Protocols.SetHTTP1(major == 1)
			transport.Protocols.SetHTTP2(major == 2)
			transport.Protocols.SetUnencryptedHTTP2(major == 2)
			body, upload := io.Pipe()
			defer func() { _ = upload.Close() }()
			go func() {
				for range 40 {
					_, _ = upload.Write(make([]byte, 1000))
					time.Sleep(patience / 30)
				}
				if !stalls {
					_ = upload.Close()
				}
			}()
			response, err := (&http.Client{Transport: transport}).Post(url, "", body)
			if err != nil {
				t.Error(err)
				return
			}
			_ = response.Body.Close()
			if response.ProtoMajor != major || (response.StatusCode == http.StatusOK) == stalls {
				t.Errorf("HTTP/%d, stalls %v: got %s %s", major, stalls, response.Proto, response.Status)
			}
		})
	})
}

func TestATrickleRunsOutOfAllowance(t *testing.T) {
	trickle, slow := allowance{20 * time.Second, 20 * time.Second}, allowance{20 * time.Second, 20 * time.Second}
	for range 21 {
		trickle.settle(time.Second, 1)
		slow.settle(time.Second, 100)
	}
	Equal(t, "the trickle has time", trickle.left > 0, false)
	Equal(t, "a slow link's time", slow.left, slow.most)
}

func TestDownloadsLastWhileTheyProgress(t *testing.T) {
	t.Parallel()
	content := bytes.Repeat([]byte("0123456789abcdef!"), 1<<20)
	path := filepath.Join(t.TempDir(), "large")
	Equal(t, "writing", os.WriteFile(path, content, 0o600), nil)
	ended := make(chan struct{}, 4)
	f := serve(t, plain, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/file" {
			http.ServeFile(w, r, path)
		} else {
			_, _ = w.Write(content)
		}
		ended <- struct{}{}
	})
	f.get("/file")
	f.get("/bytes")
	Parallel(2, func(i int) {
		response := Must(http.ReadResponse(bufio.NewReader(f.get([]string{"/file", "/bytes"}[i])), nil))
		defer func() { _ = response.Body.Close() }()
		got := make([]byte, 256<<10)
		for want := range slices.Chunk(content, len(got)) {
			time.Sleep(patience / 25)
			if _, err := io.ReadFull(response.Body, got); err != nil || !bytes.Equal(got, want) {
				t.Errorf("download %d differs: %v", i, err)
				return
			}
		}
	})
	Eventually(t, "the unread ones end too", func() bool { return len(ended) == 4 })
}

func TestNothingIsSignedForAClientThatLeftTheQueue(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a closed connection cannot be seen without reading")
	}
	f := serve(t, secure, func(w http.ResponseWriter, r *http.Request) {
		if r.TLS == nil {
			w.WriteHeader(http.StatusForbidden)
		}
	})
	gate := &f.handshakes
	locked := func(do func()) {
		gate.mu.Lock()
		defer gate.mu.Unlock()
		do()
	}
	waiting := func(want int) func() bool {
		return func() (ok bool) {
			locked(func() { ok = gate.queue.length == want })
			return ok
		}
	}
	locked(func() { // handshakes seem so costly that the next is far off
		gate.pacer.interval, gate.pacer.next = time.Hour, math.MaxInt64
		gate.measure = func() cpuUse {
			gate.pacer.delayed, gate.pacer.spent = true, time.Hour
			return cpuUse{cores: 1}
		}
	})
	stalled := Must(net.Dial("tcp", f.addr))
	defer func() { _ = stalled.Close() }()
	_, _ = stalled.Write([]byte{22, 3, 1})
	leaving := Must(net.Dial("tcp", f.addr))
	go func() { _ = tls.Client(leaving, trusting).Handshake() }()
	Eventually(t, "one is waiting", waiting(1))
	_ = leaving.Close()
	answer := make(chan int)
	go func() { answer <- status(f.get("/")) }()
	Eventually(t, "two are waiting", waiting(2))

	locked(func() { gate.pacer, gate.measure = pacer{}, measureCPU })
	Equal(t, "status", <-answer, 200)
	Eventually(t, "none is waiting", waiting(0))
	Equal(t, "signatures", f.signed.Load(), 1)
}

func TestFailedHandshakesAreLoggedOnce(t *testing.T) {
	var out Log
	errorLog := ErrorLog(slog.New(slog.NewTextHandler(&out, nil)))
	for range 3 {
		errorLog.Print("http: TLS handshake error from 192.0.2.1:1: EOF")
		errorLog.Print("http: panic serving")
	}
	Equal(t, "lines", strings.Count(out.String(), "\n"), 4)
}
