package deploy

import (
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scupper-go/scupper/examples/shop/service"
	"github.com/scupper-go/scupper/internal/redistest"
	. "github.com/scupper-go/scupper/internal/testkit"
)

const balancer = "127.0.0.9"

// front is nginx before two replicas on one Redis.
type front struct {
	addr string
	a, b *replica
}

// startFront runs nginx.conf with the test's addresses and any further pairs of old and new text.
func startFront(t *testing.T, edits ...string) front {
	nginx, redis, dir := tool(t, "nginx"), redistest.Start(t), t.TempDir()
	f := front{a: startShop(t, service.Config{Redis: redis.Client()}), b: startShop(t, service.Config{Redis: redis.Client()})}
	f.addr = fmt.Sprint("127.0.0.1:", FreePort(t))
	files := "http {\naccess_log off;"
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		files += fmt.Sprintf("%s_temp_path %[1]s;", kind)
	}
	config := read("nginx/nginx.conf")
	edits = append(edits, "http {", files, "listen 80", "listen "+f.addr, "10.0.0.0/24", balancer, "10.0.1.1:8080", f.a.addr, "10.0.1.2:8080", f.b.addr)
	for edit := range slices.Chunk(edits, 2) {
		if !strings.Contains(config, edit[0]) {
			t.Fatalf("nginx.conf lacks %q", edit[0])
		}
		config = strings.Replace(config, edit[0], edit[1], 1)
	}
	file := filepath.Join(dir, "nginx.conf")
	write(t, file, config)

	// With no master there is one process, and killing it leaves no workers behind.
	args := []string{"-p", dir, "-c", file, "-e", "stderr", "-g", "daemon off; master_process off; pid nginx.pid; error_log stderr;"}
	run(t, nginx, append(args, "-t")...)
	process := exec.CommandContext(t.Context(), nginx, args...)
	if err := process.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = process.Wait() })
	Eventually(t, "nginx listens", func() bool {
		conn, err := net.Dial("tcp", f.addr)
		return err == nil && conn.Close() == nil
	})
	return f
}

func (f front) passed() int { return int(f.a.requests.Load() + f.b.requests.Load()) }

// from returns a client whose connections come from a loopback address.
func from(t *testing.T, ip string) *http.Client {
	local := &net.TCPAddr{IP: net.ParseIP(ip)}
	listener, err := net.ListenTCP("tcp", local)
	if err != nil {
		t.Skipf("%s is not a loopback address here: %v", ip, err)
	}
	_ = listener.Close()
	transport := &http.Transport{DialContext: (&net.Dialer{LocalAddr: local}).DialContext}
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport}
}

func TestReplicasBehindNginxShareAQuotaThatForgeryCannotRenew(t *testing.T) {
	const quota, refill = 20, 3 * time.Second // the shop's limit on logins by address
	f := startFront(t)
	for _, c := range []struct{ name, peer, added string }{
		{"directly", "127.0.0.2", ""},
		{"another client directly", "127.0.0.3", ""},
		{"through the balancer", balancer, ", 203.0.113.1"},
		{"another client through the balancer", balancer, ", 203.0.113.2"},
	} {
		t.Run(c.name, func(t *testing.T) {
			client, began, admitted := from(t, c.peer), time.Now(), 0
			a, b := f.a.requests.Load(), f.b.requests.Load()
			for i := range 2 * quota {
				// A password that is no string gets 400 without being hashed or counted as a failure.
				forged := fmt.Sprintf("198.51.100.%d%s", i, c.added)
				response := send(t, client, f.addr, "POST /login", `{"account":"a","password":0}`, "X-Forwarded-For", forged, "X-Real-IP", forged)
				if response.StatusCode == http.StatusBadRequest {
					admitted++
				}
			}
			if most := quota + int(time.Since(began)/refill); admitted < quota || admitted > most {
				t.Errorf("%d logins were admitted, want %d to %d", admitted, quota, most)
			}
			Equal(t, "requests to the first replica", f.a.requests.Load()-a, quota)
			Equal(t, "requests to the second replica", f.b.requests.Load()-b, quota)
		})
	}
}

func TestNginxStopsAFlood(t *testing.T) {
	f := startFront(t, "rate=50r/s", "rate=1r/m") // so that the test need not outrun the refill
	client, status := from(t, "127.0.0.2"), 0
	for i := range 120 {
		status = send(t, client, f.addr, "GET /nowhere", "", "X-Forwarded-For", fmt.Sprint("198.51.100.", i)).StatusCode
	}
	Equal(t, "requests passed on", f.passed(), 101)
	Equal(t, "the last status", status, http.StatusTooManyRequests)
	send(t, from(t, "127.0.0.3"), f.addr, "GET /products", "")
	Equal(t, "requests passed on, with another client's", f.passed(), 102)
}

func TestNginxLimitsMethodsBodiesAndPaths(t *testing.T) {
	f, client := startFront(t), from(t, "127.0.0.1")
	response := send(t, client, f.addr, "DELETE /products/1", "")
	Equal(t, "DELETE", response.StatusCode, http.StatusMethodNotAllowed)
	Equal(t, "Allow", response.Header.Get("Allow"), "GET, HEAD, POST")
	Equal(t, "a large body", send(t, client, f.addr, "POST /checkout", strings.Repeat(" ", 16<<10+1)).StatusCode, http.StatusRequestEntityTooLarge)
	Equal(t, "a probe", send(t, client, f.addr, "GET /readyz", "").StatusCode, http.StatusNotFound)
	Equal(t, "requests passed on", f.passed(), 0)
	send(t, client, f.addr, "POST /checkout", "{}")
	Equal(t, "requests passed on, with a small body", f.passed(), 1)
}
