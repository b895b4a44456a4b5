package listener

import (
	"io"
	"net/http"
	"testing"
	"time"

	. "github.com/scupper-go/scupper/internal/testkit"
)

func TestAnHTTP2ClientThatWithholdsCreditIsCut(t *testing.T) {
	t.Parallel()
	const window = 1 << 10
	sizes := map[string]int{"/large": 1 << 20, "/buffered": 2 * window, "/quiet": 1}
	f := serve(t, secure, func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write(make([]byte, sizes[r.URL.Path]))
		if r.URL.Path == "/quiet" {
			w.(http.Flusher).Flush()
			time.Sleep(2 * patience)
		}
	})
	transport := &http.Transport{TLSClientConfig: trusting.Clone(), ForceAttemptHTTP2: true, HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: window}}
	defer transport.CloseIdleConnections()
	get := func(path string) *http.Response {
		return Must((&http.Client{Transport: transport}).Get("https://" + f.addr + path))
	}
	unread := map[string]*http.Response{}
	for path := range sizes {
		unread[path] = get(path)
	}
	time.Sleep(3 * patience)
	for path, response := range unread {
		_, err := io.ReadAll(response.Body)
		Equal(t, path+" is cut", err != nil, path != "/quiet")
		_ = response.Body.Close()
	}
	response := get("/large")
	defer response.Body.Close()
	Equal(t, "a response that is read", len(Must(io.ReadAll(response.Body))), sizes["/large"])
}
