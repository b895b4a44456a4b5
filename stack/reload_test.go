package stack_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/metrics"
	"github.com/scupper-go/scupper/stack"
)

func TestABadFileIsReportedAndTheLastGoodPolicyStays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path, registry := filepath.Join(t.TempDir(), "scupper.yaml"), prometheus.NewRegistry()
		write := func(text string) {
			Equal(t, "error", os.WriteFile(path, []byte(text), 0o600), nil)
			time.Sleep(2 * time.Second)
		}
		gauge := func(value string) bool {
			page := Serve(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), Request("GET /")).Body.String()
			return strings.Contains(page, `scupper_state{guard="policy",state="invalid"} `+value)
		}
		write("{clients: direct, limit: 1/h}")
		a := newApp(t, "", stack.Config{PolicyFile: path, Metrics: Must(metrics.New(registry, metrics.Config{}))})
		a.answers("200 429", "GET /a")
		for text, complaint := range map[string]string{"limt: 1/s": "limt", "routes: {GET /itms: {timeout: 1s}}": "itms"} {
			write(text)
			a.answers("429", "GET /a")
			Equal(t, "in the log", strings.Contains(a.log.String(), complaint), true)
			Equal(t, "on the console", strings.Contains(a.state(), complaint), true)
			Equal(t, "in the metrics", gauge("1"), true)
		}
		write("timeout: 1s")
		a.answers("200", "GET /a")
		Equal(t, "cleared", gauge("0") && strings.Contains(a.state(), `"problems":{}`), true)
	})
}

func TestAReloadRefillsNoBucket(t *testing.T) {
	const limited = "{clients: direct, limit: 1/h, routes: {/b: {limit: 1/h}}}"
	a := newApp(t, limited, stack.Config{})
	a.answers("200", "GET /a")
	a.answers("200", "GET /b")
	for _, between := range []string{limited, "{}", "{clients: direct, limit: 1/2h}"} {
		a.set(between)
		a.set(limited)
		a.answers("429", "GET /a")
		a.answers("429", "GET /b")
	}
	a.set("{clients: {header: X-Real-IP, hops: 1}, limit: 1/h}")
	a.answers("200 429", "GET /a", "X-Real-IP", "198.51.100.1")
}

func TestAPolicyThatIsRefusedChangesNothing(t *testing.T) {
	a := newApp(t, "{clients: direct, limit: 1/h}", stack.Config{})
	text := "clients: direct\nlimit: 9/s\nroutes: {GET /nowhere: {limit: 1/s}}"
	ErrorNames(t, a.SetPolicy(parsed(text)), "nowhere")
	a.answers("200 429", "GET /a")
}

func TestAPlanForEveryCustomer(t *testing.T) {
	text := "plans:\n"
	for i := range 200 {
		text += fmt.Sprintf("  p%d: {limit: 1/h}\n", i)
	}
	newApp(t, text, stack.Config{}).answers("200 429", "GET /my/a", "X-Who", "ann p150")
}

func TestWorkInFlightCountsThroughEveryChangeOfItsCap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		capped := func(n int) string { return fmt.Sprintf("routes: {GET /a: {concurrency: %d}}", n) }
		a := newApp(t, capped(1), stack.Config{})
		release := make(chan struct{})
		a.serve = func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.RawQuery == "hold" {
				<-release
			}
		}
		go a.send("GET /a?hold")
		time.Sleep(time.Millisecond)
		a.answers("503", "GET /a")
		for _, text := range []string{capped(2), "{}", "timeout: 9s", "{}"} {
			a.set(text)
			a.answers("200", "GET /a")
			Equal(t, "on the console", strings.Contains(a.state(), "concurrency GET /a"), text == capped(2))
		}
		a.set(capped(1))
		a.answers("503", "GET /a")
		close(release)
		synctest.Wait()
		a.answers("200 200", "GET /a")
	})
}

func TestAnOperatorsLimitOutlastsAReloadAndEndsAtTheNewOne(t *testing.T) {
	a := newApp(t, "{clients: direct, limit: 1/s}", stack.Config{Authorize: anyone})
	limit := func() int { return a.Guards().Limiter.Stats().Limits["default"].Count }
	Equal(t, "change", Serve(a.Console(), Request("POST /limit?guard=limit&rule=default&value=5/s")).Code, 200)
	a.set("{clients: direct, limit: 2/s}")
	Equal(t, "after the reload", limit(), 5)
	Equal(t, "undo", Serve(a.Console(), Request("DELETE /limit?guard=limit&rule=default")).Code, 200)
	Equal(t, "after the undo", limit(), 2)
}

func TestReloadsUnderLoadFailNoRequest(t *testing.T) {
	a := newApp(t, "", stack.Config{})
	a.Guards().Shedder.SetShadow(true) // the machine may be busy
	client := a.Transport(Direct(OK))
	texts := []string{
		"{}",
		"{clients: direct, limit: 9999/s, user_limit: 9999/s, timeout: 1m, concurrency: 99, stale: shared, hosts: {a.test: {concurrency: 99, timeout: 1m}}}",
		`{clients: {header: X-Real-IP, hops: 1}, plans: {pro: {limit: 9999/s, priority: high}}, login: {route: POST /login, account: a, failures: [401]},
			routes: {GET /a: {limit: 9999/s, concurrency: 50, stream: true}, GET /my/a: {stale: user, shadow: true}}}`,
	}
	var load sync.WaitGroup
	reloads := make(chan struct{}, 1)
	for _, line := range []string{"GET /a", "GET /my/a", "POST /login", "GET /b"} {
		load.Go(func() {
			for i := range 200 {
				a.answers("200", line, "X-Who", "ann pro")
				response := Must(client.RoundTrip(Must(http.NewRequest(http.MethodGet, "http://a.test/", nil))))
				Equal(t, "error", response.Body.Close(), nil)
				if i%10 == 0 {
					reloads <- struct{}{}
				}
			}
		})
	}
	for i := range 80 {
		<-reloads
		a.set(texts[i%len(texts)])
	}
	load.Wait()
	a.set(texts[1])
	for name, b := range a.Guards().Bulkheads {
		Equal(t, name+": places held", b.Stats().InFlight, 0)
	}
}
