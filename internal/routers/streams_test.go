package routers

import (
	"bufio"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/coder/websocket"

	. "github.com/scupper-go/scupper/internal/testkit"
)

// proxy returns a reverse proxy to a server of h.
func (s *site) proxy(h http.HandlerFunc) http.HandlerFunc {
	backend := httptest.NewServer(h)
	s.Cleanup(backend.Close)
	return httputil.NewSingleHostReverseProxy(Must(url.Parse(backend.URL))).ServeHTTP
}

// directAndProxied runs a test everywhere, with h in the router and behind a proxy.
func directAndProxied(t *testing.T, h http.HandlerFunc, test func(*site)) {
	t.Run("direct", func(t *testing.T) { everywhere(t, func(s *site) { s.start(h); test(s) }) })
	t.Run("proxied", func(t *testing.T) { everywhere(t, func(s *site) { s.start(s.proxy(h)); test(s) }) })
}

func TestEventArrivesWhileItsStreamHoldsTheBulkhead(t *testing.T) {
	directAndProxied(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		w.WriteHeader(http.StatusAccepted)
		_, _ = io.WriteString(w, "data: one\n\n")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}, func(s *site) {
		stream := s.open(item)
		Equal(s, "status", stream.StatusCode, http.StatusAccepted)
		Equal(s, "event", Must(bufio.NewReader(stream.Body).ReadString('\n')), "data: one\n")
		s.answers("/api/items/8", 503, "bulkhead_full")
	})
}

func TestWebSocketEchoes(t *testing.T) {
	directAndProxied(t, func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		defer func() { _ = conn.CloseNow() }()
		if kind, message, err := conn.Read(r.Context()); err == nil {
			_ = conn.Write(r.Context(), kind, message)
		}
	}, func(s *site) {
		// An upgrade is always HTTP/1.1, even to a server that offers HTTP/2.
		conn, _, err := websocket.Dial(s.Context(), s.server.URL+item, &websocket.DialOptions{HTTPClient: s.server.Client()})
		if err != nil {
			s.Fatal(err)
		}
		Equal(s, "write", conn.Write(s.Context(), websocket.MessageText, []byte("hello")), nil)
		_, message, err := conn.Read(s.Context())
		Equal(s, "read", err, nil)
		Equal(s, "echo", string(message), "hello")
		_ = conn.CloseNow()
		s.counted(s.pattern, http.StatusSwitchingProtocols, false, 1)
	})
}

func TestFailingBackendOpensTheBreaker(t *testing.T) {
	everywhere(t, func(s *site) {
		s.start(s.proxy(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "broken", http.StatusBadGateway) }))
		for range failures {
			s.answers(item, 502, "broken")
		}
		s.answers(item, 503, "breaker_open")
	})
}
