package bench

import (
	"net/http"
	"testing"
	"time"

	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/ratelimit"
)

// BenchmarkChargeAfterwards times a request under each way of charging, in memory.
func BenchmarkChargeAfterwards(b *testing.B) {
	ample := ratelimit.Limit{Count: 1e9, Per: time.Second}
	for _, c := range []struct {
		name    string
		rule    ratelimit.Rule
		reports int
	}{
		{"up-front", ratelimit.Rule{Limit: ample}, 0},
		{"time", ratelimit.Rule{Limit: ratelimit.TimeLimit(24*time.Hour, time.Second)}, 0},
		{"1-report", ratelimit.Rule{Limit: ample, Meter: "rows"}, 1},
		{"1000-reports", ratelimit.Rule{Limit: ample, Meter: "rows"}, 1000},
	} {
		b.Run(c.name, func(b *testing.B) {
			limiter := Must(ratelimit.New(ratelimit.Config{Headers: ratelimit.HeadersNone, Rules: []ratelimit.Rule{c.rule}}))
			h := limiter.Handler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				for range c.reports {
					ratelimit.Report(r.Context(), "rows", 1)
				}
			}))
			r := Request("GET /")
			w := Serve(h, r)
			b.ReportAllocs()
			for b.Loop() {
				h.ServeHTTP(w, r)
			}
			Equal(b, "refused", limiter.Stats().Refused, 0)
		})
	}
}
