package guard_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/scupper-go/scupper/internal/guard"
	. "github.com/scupper-go/scupper/internal/testkit"
)

func TestLongHostsAreShortAndApart(t *testing.T) {
	long := "GET http://" + strings.Repeat("a", 1<<16)
	a, b := guard.Host(Request(long+"a/")), guard.Host(Request(long+"b/"))
	Equal(t, "short and apart", len(a) < 100 && a != b, true)
}

func TestAnUpgradedBodyHalfCloses(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		Must(io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n"))
		Must(conn.Write(Must(io.ReadAll(conn))))
	}))
	defer server.Close()
	request := Must(http.NewRequest("GET", server.URL, nil))
	request.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"echo"}}
	response := Must(server.Client().Do(request))
	guard.AfterBody(response, func() {})
	defer response.Body.Close()
	Must(io.WriteString(response.Body.(io.Writer), "hello"))
	Equal(t, "error", response.Body.(interface{ CloseWrite() error }).CloseWrite(), nil)
	Equal(t, "echo", string(Must(io.ReadAll(response.Body))), "hello")
}
