package bench

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/load"
	. "github.com/scupper-go/scupper/internal/testkit"
	guarded "github.com/scupper-go/scupper/stack"
	"github.com/scupper-go/scupper/stack/policy"
)

// BenchmarkThreeTiers sends five times what the last of three tiers can serve. Only the first knows
// which requests are critical. The flood enters at the last tier, at a second front service, or at the
// same one. A front service sheds much of a flood itself, so only in the first case does all of it reach the last.
func BenchmarkThreeTiers(b *testing.B) {
	for _, entry := range []string{"last", "other-front", "same-front"} {
		for _, carried := range []bool{true, false} {
			b.Run(fmt.Sprintf("flood=%s/propagation=%v", entry, carried), func(b *testing.B) { floodTiers(b, entry, carried) })
		}
	}
}

func floodTiers(b *testing.B, entry string, carried bool) {
	const (
		connections, query = 8, 40 * time.Millisecond
		capacity           = float64(connections * time.Second / query)
		calm, flood        = 2 * time.Second, 8 * time.Second
	)
	common := fmt.Sprintf("timeout: 1s\ntrust_priority: 127.0.0.1\nhosts: {default: {send_priority: %v}}\n", carried)
	last := startTier(b, common, func(*guarded.Stack) http.HandlerFunc { return querying(connections, query) })
	middle := startTier(b, common, calling(last))
	first := startTier(b, common+"routes: {/checkout: {priority: critical}}", calling(middle))
	entries := map[string]string{"last": last, "other-front": startTier(b, common, calling(middle)), "same-front": first}
	send := func(addr, path string, rate float64, from time.Duration) load.Samples {
		group := load.Group{Rate: rate, From: from, Request: func(int) load.Request { return load.Request{Method: http.MethodGet, Path: path} }}
		plan := load.Plan{Addr: addr, Length: calm + flood, Deadline: time.Second, Groups: []load.Group{group}}
		return Must(load.Run(b.Context(), plan))[group.Name].Between(calm, calm+flood)
	}
	flooded := make(chan load.Samples)
	go func() { flooded <- send(entries[entry], "/browse", 4.5*capacity, calm) }()
	critical := send(first, "/checkout", capacity/2, 0)
	served := len(critical.Where(load.Sample.Served)) + len((<-flooded).Where(load.Sample.Served))
	b.ReportMetric(critical.Percent(load.Sample.Served), "%critical-served")
	b.ReportMetric(100*float64(served)/flood.Seconds()/capacity, "%goodput")
}

// startTier serves a handler behind a stack, and returns its address.
func startTier(b *testing.B, text string, handler func(*guarded.Stack) http.HandlerFunc) string {
	guards := Must(guarded.New(guarded.Config{Policy: Must(policy.Parse("policy", []byte(text))), Logger: slog.New(slog.DiscardHandler)}))
	mux, serve := http.NewServeMux(), handler(guards)
	mux.Handle("/", serve)
	mux.Handle("/checkout", serve)
	server := httptest.NewServer(Must(guards.Wrap(mux)))
	b.Cleanup(func() {
		server.Close()
		_ = guards.Close()
	})
	return server.Listener.Addr().String()
}

// calling returns a handler that answers as the next tier does. It asks the same of it for every request.
func calling(addr string) func(*guarded.Stack) http.HandlerFunc {
	return func(guards *guarded.Stack) http.HandlerFunc {
		transport := guards.Transport(&http.Transport{MaxIdleConnsPerHost: 1000})
		return func(w http.ResponseWriter, r *http.Request) {
			response, err := transport.RoundTrip(Must(http.NewRequestWithContext(r.Context(), http.MethodGet, "http://"+addr+"/stock", nil)))
			if err != nil {
				scupper.WriteError(w, r, err)
				return
			}
			defer response.Body.Close()
			_, _ = io.Copy(io.Discard, response.Body)
			w.WriteHeader(response.StatusCode)
		}
	}
}

// querying returns a handler that holds one of a pool's connections for a time.
func querying(connections int, query time.Duration) http.HandlerFunc {
	pool := make(chan struct{}, connections)
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case pool <- struct{}{}:
			time.Sleep(query)
			<-pool
		case <-r.Context().Done():
			scupper.WriteError(w, r, r.Context().Err())
		}
	}
}
