package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/scupper-go/scupper/internal/testkit"
)

// start runs a gateway with a live upstream at / and a dead one at /dead/, and returns a
// function that sends it a request.
func start(t *testing.T, policyFile string) func(method, path, body string) (*http.Response, string) {
	live := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch r.URL.Path {
		case "/slow":
			<-r.Context().Done()
		case "/login":
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = w.Write(body)
	}))
	t.Cleanup(live.Close)
	g := gateway{policyFile: policyFile, upstreams: upstreams{}, maxBody: 100, drainDelay: time.Millisecond}
	Equal(t, "live upstream", g.upstreams.add("/="+live.URL), nil)
	Equal(t, "dead upstream", g.upstreams.add(fmt.Sprint("/dead = http://127.0.0.1:", FreePort(t))), nil)

	l, stopped := Must(net.Listen("tcp", "127.0.0.1:0")), make(chan error)
	go func() { stopped <- g.serve(t.Context(), l) }()
	t.Cleanup(func() { Equal(t, "the end of serving", <-stopped, nil) })
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 10 * time.Second}
	return func(method, path, body string) (*http.Response, string) {
		r := Must(http.NewRequestWithContext(context.Background(), method, "http://"+l.Addr().String()+path, strings.NewReader(body)))
		r.Header.Set("Content-Type", "application/json")
		response := Must(client.Do(r))
		defer response.Body.Close()
		return response, string(Must(io.ReadAll(response.Body)))
	}
}

func TestTheGatewayFollowsItsPolicy(t *testing.T) {
	file := filepath.Join(t.TempDir(), "scupper.yaml")
	Equal(t, "writing the policy", os.WriteFile(file, []byte(`
clients: direct
routes:
  GET /users/{id}: {limit: 1/h}
  /slow: {timeout: 300ms}
hosts:
  default: {attempts: off}
`), 0o600), nil)
	send := start(t, file)
	for _, step := range []struct {
		method, path, body string
		status             int
		text               string
	}{
		{"POST", "/orders", "kettle", 200, "kettle"},
		{"GET", "/users/1", "", 200, ""},
		{"GET", "/users/2/", "", 429, "rate_limited"},
		{"POST", "/orders", strings.Repeat("x", 101), 413, "too large"},
		{"GET", "/slow", "", 504, "out of time"},
		{"GET", "/dead/", "", 502, "no valid answer"},
	} {
		if response, body := send(step.method, step.path, step.body); response.StatusCode != step.status || !strings.Contains(body, step.text) {
			t.Errorf("%s gave %d %q, want %d with %q", step.path, response.StatusCode, body, step.status, step.text)
		}
	}

	Eventually(t, "the dead upstream's breaker opens", func() bool {
		response, body := send("GET", "/dead/", "")
		return response.StatusCode == 503 && response.Header.Get("Retry-After") != "" && strings.Contains(body, "breaker_open")
	})
	_, body := send("POST", "/orders", "kettle")
	Equal(t, "the live upstream's answer", body, "kettle")
}

func TestTheSamplePolicyLimitsFailedLogins(t *testing.T) {
	send, statuses := start(t, "scupper.yaml"), ""
	for range 6 {
		response, _ := send("POST", "/login", `{"email":"ann@example.com"}`)
		statuses += fmt.Sprint(response.StatusCode, " ")
	}
	Equal(t, "statuses", statuses, "401 401 401 401 401 429 ")
}

func TestBadUpstreamsAreRefused(t *testing.T) {
	u := upstreams{}
	Equal(t, "a good one", u.add("/api=http://127.0.0.1:1"), nil)
	ErrorNames(t, u.add("/api/=http://127.0.0.1:2"), "already")
	ErrorNames(t, u.add("/{=http://127.0.0.1:1"), "plain path")
	ErrorNames(t, u.add("/=127.0.0.1:1"), "URL")
}
