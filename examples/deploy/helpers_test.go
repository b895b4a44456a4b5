package deploy

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scupper-go/scupper/examples/shop/service"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
)

// tool finds a program. Without it the test is skipped, or fails if
// SCUPPER_REQUIRE_TOOLS is set.
func tool(t *testing.T, name string) string {
	t.Helper()
	if !strings.Contains(strings.ToLower(t.Name()), name) {
		t.Fatalf("the test's name must contain %s, since the Makefile selects tests by that", name)
	}
	for _, place := range []string{name, "/usr/sbin/" + name, Must(filepath.Abs("../../bin/" + name))} {
		if path, err := exec.LookPath(place); err == nil {
			return path
		}
	}
	if os.Getenv("SCUPPER_REQUIRE_TOOLS") != "" {
		t.Fatalf("this test needs %s", name)
	}
	t.Skipf("%s is not installed", name)
	return ""
}

func run(t *testing.T, program string, args ...string) {
	t.Helper()
	if output, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s %v: %v\n%s", program, args, err, output)
	}
}

func read(path string) string { return string(Must(os.ReadFile(path))) }

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// find returns the pattern's first group from each match, of which there must be one.
func find(t *testing.T, pattern, text string) (found []string) {
	t.Helper()
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	if found == nil {
		t.Fatalf("nothing matches %s", pattern)
	}
	return found
}

var secret = []byte("shared by the replicas")

// replica is a shop that trusts 127.0.0.1 as a proxy.
type replica struct {
	*service.Shop
	addr     string
	requests atomic.Int64
}

func startShop(t *testing.T, config service.Config) *replica {
	t.Helper()
	config.Password, config.Secret, config.Logger = "password", secret, slog.New(slog.DiscardHandler)
	config.RedisTimeout = 10 * time.Second // so that a busy machine causes no outage
	config.Proxies = keyfunc.Proxies{Header: "X-Forwarded-For", Trusted: Must(keyfunc.ParseNetworks("127.0.0.1/32"))}
	shop := &replica{Shop: Must(service.New(config))}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		shop.requests.Add(1)
		shop.Public.Handler.ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		server.Close()
		_ = shop.Close() // fails if the test has killed Redis
	})
	shop.addr = server.Listener.Addr().String()
	return shop
}

// send makes a request such as "GET /products", and returns the response, read and closed.
func send(t *testing.T, client *http.Client, addr, line, body string, headers ...string) *http.Response {
	t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request := Must(http.NewRequestWithContext(t.Context(), method, "http://"+addr+path, strings.NewReader(body)))
	request.Header = Request(line, headers...).Header
	response, err := client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response
}
