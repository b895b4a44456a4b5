package bench

import (
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/go-chi/httprate"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/breaker"
	"github.com/scupper-go/scupper/bulkhead"
	"github.com/scupper-go/scupper/degrade"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/metrics"
	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/shed"
)

// ample is a limit that no benchmark reaches.
var ample = ratelimit.Limit{Count: 100_000_000, Per: time.Second}

// stack is the five guards that a request passes, outermost first.
type stack struct {
	layers      []middleware
	shedder     *shed.Shedder
	ladder      *degrade.Ladder
	compartment *bulkhead.Bulkhead
}

// newStack keys clients by key, or if that is nil by their address.
func newStack(measured bool, key keyfunc.Func, limit ratelimit.Limit, changes ...func(*ratelimit.Config)) (s stack) {
	var options scupper.Options
	if measured {
		measure := Must(metrics.New(prometheus.NewRegistry(), metrics.Config{}))
		options.Observer, s.layers = measure, []middleware{measure.Handler}
	}
	s.shedder = Must(shed.New(shed.Config{Options: options, Key: key}))
	s.ladder = Must(degrade.New(degrade.Config{Options: options}))
	s.compartment = Must(bulkhead.New(bulkhead.Config{Options: options, MaxConcurrent: 200}))
	limits := ratelimit.Config{Options: options, Rules: []ratelimit.Rule{{Key: key, Limit: limit}}}
	for _, change := range changes {
		change(&limits)
	}
	limiter := Must(ratelimit.New(limits))
	s.layers = append(s.layers, s.shedder.Handler, limiter.Handler, s.ladder.Handler, Must(breaker.New(breaker.Config{Options: options})).Handler, s.compartment.Handler)
	return s
}

func (s stack) around(next http.Handler) http.Handler { return scupper.Chain(s.layers...)(next) }

func peerStack(next http.Handler) http.Handler {
	byAddress := func(r *http.Request) (string, error) { return httprate.CanonicalizeIP(host(r)), nil }
	return httprate.LimitBy(ample.Count, ample.Per, byAddress)(failsafehttp.NewHandler(next, adaptivelimiter.NewWithDefaults[*http.Response]()))
}

func BenchmarkStack(b *testing.B) {
	compare(b, clients(10_000, ipv4),
		contender{"scupper", func() http.Handler { return newStack(true, nil, ample).around(OK) }},
		contender{"scupper-no-metrics", func() http.Handler { return newStack(false, nil, ample).around(OK) }},
		contender{"httprate+failsafe-go", func() http.Handler { return peerStack(OK) }})
}

var wrkTotal = regexp.MustCompile(`(\d+) requests in|Non-2xx or 3xx responses: (\d+)`)

// The time for each request that succeeds, with wrk on the same cores as the server.
func BenchmarkStackOverSockets(b *testing.B) {
	if _, err := exec.LookPath("wrk"); err != nil {
		b.Skip("wrk is not installed")
	}
	const length = 2 * time.Second
	hello := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("hello")) })
	// What net/http and the client spend on two more headers is a floor for any limiter that sends them.
	policy, quota := []string{`"ratelimit";q=100000000;w=1`}, []string{`"ratelimit";r=99999999;t=1`}
	headersOnly := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Ratelimit-Policy"], w.Header()["Ratelimit"] = policy, quota
		hello(w, r)
	})
	quiet := newStack(true, nil, ample, func(c *ratelimit.Config) { c.Headers = ratelimit.HeadersNone })
	for name, h := range map[string]http.Handler{
		"bare": hello, "headers-only": headersOnly, "httprate+failsafe-go": peerStack(hello),
		"scupper": newStack(true, nil, ample).around(hello), "scupper-no-headers": quiet.around(hello),
	} {
		b.Run(name, func(b *testing.B) {
			server := httptest.NewServer(h)
			defer server.Close()
			var counts [2]int // all, and those refused
			for i, match := range wrkTotal.FindAllStringSubmatch(string(Must(exec.Command("wrk", "-t1", "-c32", "-d"+length.String(), server.URL).Output())), 2) {
				counts[i] = Must(strconv.Atoi(match[1] + match[2]))
			}
			b.ReportMetric(float64(length)/float64(counts[0]-counts[1]), "ns/op")
			b.ReportMetric(100*float64(counts[1])/float64(counts[0]), "%-refused")
		})
	}
}
