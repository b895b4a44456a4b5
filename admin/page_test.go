package admin_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	. "github.com/scupper-go/scupper/internal/testkit"
)

// driver presses buttons as an operator would, each as soon as it appears.
const driver = `(async () => {
  window.prompt = () => "7 per minute";
  for (const text of ["read-only", "change", "block", "dead letters"]) {
    let found;
    while (!(found = [...document.querySelectorAll("button")].find(b => b.textContent === text))) await new Promise(go => setTimeout(go, 50));
    found.click();
  }
})()`

func TestThePageInChromium(t *testing.T) {
	browser, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("SCUPPER_REQUIRE_TOOLS") == "" {
		t.Skip("chromium is not installed")
	}
	const markup = `<img src=x onerror="alert(1)">`
	r := newReplica(t, nil)
	r.circuit.ForceOpen(markup)
	r.kill(1, markup)
	r.console.SetProblem("policy", errors.New(markup))
	r.allow("192.0.2.9")
	r.allow("192.0.2.9")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/driver.js" {
			w.Header().Set("Content-Type", "text/javascript")
			_, _ = io.WriteString(w, driver)
			return
		}
		if request.URL.Path != "/admin/" {
			r.console.ServeHTTP(w, request)
			return
		}
		page := Serve(r.console, request) // under its own policy, with only the driver added
		w.Header().Set("Content-Security-Policy", page.Header().Get("Content-Security-Policy")+" 'nonce-driver'")
		_, _ = io.WriteString(w, page.Body.String()+`<script nonce="driver" src="/driver.js"></script>`)
	}))
	defer server.Close()

	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	dom := string(Must(exec.CommandContext(ctx, browser, "--headless", "--no-sandbox", "--user-data-dir="+t.TempDir(),
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--virtual-time-budget=5000", "--dump-dom", server.URL+"/admin/").Output()))
	Equal(t, "state", r.summary(), "read_only closed false 7")
	Equal(t, "the client", r.allow("192.0.2.9").String(), "denied")
	Equal(t, "charts", strings.Count(dom, "<polyline"), 8)
	Equal(t, "changes in force", strings.Count(dom, ">undo<"), 2)
	Equal(t, "markup as text", strings.Count(dom, "&lt;img src=x"), 3)
	Equal(t, "markup as markup", strings.Contains(dom, "<img"), false)
}
