package shed_test

import (
	"net/http"
	"net/netip"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/shed"
)

// refusing returns guards that refuse everything that they do not exempt.
func refusing(t *testing.T, skip func(*http.Request) bool) map[string]func(http.Handler) http.Handler {
	options := scupper.Options{Skip: skip}
	shedder := Must(shed.New(shed.Config{Options: options, MaxConcurrent: 1}))
	t.Cleanup(Must(shedder.Acquire(t.Context(), shed.Work{})).Release)
	limiter := Must(ratelimit.New(ratelimit.Config{Options: options, Rules: []ratelimit.Rule{{Limit: ratelimit.DenyAll}}}))
	return map[string]func(http.Handler) http.Handler{"shedder": shedder.Handler, "limiter": limiter.Handler}
}

func TestAHealthPathBuysAFloodNothing(t *testing.T) {
	for target, most := range map[string]int{"/live?q=all": 15, "/live": 135, "/readyz": 135} {
		synctest.Test(t, func(t *testing.T) {
			for name, guard := range refusing(t, shed.IsHealthProbe) {
				h, passed := guard(Sleeping(5*ms)), make(chan bool, 5000)
				for i := range cap(passed) {
					flood := Request("GET "+target, "X-Forwarded-For", "203.0.113."+strconv.Itoa(i%250))
					flood.RemoteAddr = "10.0.0.1:4000"
					go func() { passed <- Serve(h, flood).Code == http.StatusOK }()
					if i%500 == 499 {
						for _, from := range []string{"10.0.0.1:5000", "35.191.0.1:5000"} {
							probe := Request("GET /readyz")
							probe.RemoteAddr = from
							Equal(t, name+": a real probe", Serve(h, probe).Code, http.StatusOK)
						}
					}
					time.Sleep(2 * ms)
				}
				count := 0
				for range cap(passed) {
					if <-passed {
						count++
					}
				}
				if count > most {
					t.Errorf("%s: %d requests for %s passed in 10 s, want at most %d", name, count, target, most)
				}
			}
		})
	}
}

func TestAnExemptNetworkMayProbeAsItLikes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		trusted := Must(keyfunc.From(keyfunc.Proxies{}, netip.MustParsePrefix("192.0.2.0/24")))
		for name, guard := range refusing(t, trusted) {
			for range 300 {
				Equal(t, name, Serve(guard(Sleeping(2*ms)), Request("GET /healthz?full")).Code, http.StatusOK)
			}
		}
	})
}
