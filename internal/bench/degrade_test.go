package bench

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"github.com/scupper-go/scupper/degrade"
	"github.com/scupper-go/scupper/examples/shop/service"
	"github.com/scupper-go/scupper/internal/load"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
)

var body4K = make([]byte, 4096)

// page writes a few usual headers and 4 KiB from memory.
var page = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
	h := w.Header()
	h.Set("Content-Type", "application/json")
	h.Set("Etag", `"v1"`)
	h.Set("Content-Length", "4096")
	_, _ = w.Write(body4K)
})

func BenchmarkDegrade(b *testing.B) {
	requests := clients(1, ipv4)
	run := func(name string, h http.Handler) {
		b.Run(name, func(b *testing.B) { drive(b, h, requests, 1, admitted) })
	}
	run("not-opted-in/no-ladder", page)
	run("not-opted-in/scupper", Must(degrade.New(degrade.Config{})).Handler(page))

	ladder := Must(degrade.New(degrade.Config{}))
	Equal(b, "error", ladder.SetLevel(b.Context(), degrade.LevelStale), nil)
	run("stale-4KiB/same-from-memory", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Age", "1")
		w.Header().Set("Cache-Status", `"degrade"; hit`)
		page(w, r)
	}))
	run("stale-4KiB/scupper", ladder.Shared().Handler(page))
	run("stale-4KiB/scupper-in-Handler", ladder.Handler(ladder.Shared().Handler(page)))
}

// Each reports the most live heap seen under the default cap of 64 MiB.
func BenchmarkDegradeMemory(b *testing.B) {
	measure := func(name string, play func(cache *degrade.Cache, look func())) {
		b.Run(name, func(b *testing.B) {
			before, peak := liveHeap(), int64(0)
			play(Must(degrade.New(degrade.Config{})).Shared(), func() { peak = max(peak, liveHeap()-before) })
			b.ReportMetric(float64(peak)/(1<<20), "MiB")
			b.ReportMetric(0, "ns/op")
		})
	}
	for name, flush := range map[string]bool{"1GiB-download": false, "1GiB-stream": true} {
		measure(name, func(cache *degrade.Cache, look func()) {
			newSink().serve(cache.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				for i := range 1 << 18 {
					if _, _ = w.Write(body4K); flush {
						_ = http.NewResponseController(w).Flush()
					}
					if i&(i+1) == 0 {
						look()
					}
				}
			})), clients(1, ipv4)[0])
		})
	}
	measure("1M-URLs", func(cache *degrade.Cache, look func()) {
		h, w, r := cache.Handler(page), newSink(), clients(1, ipv4)[0]
		for i := range 1_000_000 {
			r.RequestURI = "/?id=" + strconv.Itoa(i)
			if w.serve(h, r); i%50_000 == 0 {
				look()
			}
		}
	})
}

// The shop's database dies after a second, and an operator makes it read-only.
func BenchmarkDegradeDatabaseDown(b *testing.B) {
	secret := []byte("secret")
	shop := Must(service.New(service.Config{Password: "unused", Operator: "console", Secret: secret, Logger: slog.New(slog.DiscardHandler), Proxies: keyfunc.Proxies{Header: "X-Real-IP", Hops: 1}}))
	server := httptest.NewServer(shop.Public.Handler)
	defer server.Close()
	time.AfterFunc(time.Second, func() { shop.SetDatabaseDown(true) })
	time.AfterFunc(2*time.Second, func() {
		r := Request("POST /admin/level?value=read-only")
		r.SetBasicAuth("bench", "console")
		Serve(shop.Internal.Handler, r)
	})
	group := func(name string, rate float64, method string, path func(n int) string) load.Group {
		return load.Group{Name: name, Rate: rate, Request: func(n int) load.Request {
			r := load.Request{Method: method, Path: path(n), Header: []string{"X-Real-IP", ipv4(n)}}
			if method == "POST" {
				r.Header, r.Body = append(r.Header, "Authorization", "Bearer "+service.Token(secret, strconv.Itoa(n))), `{"product":1}`
			}
			return r
		}}
	}
	results := Must(load.Run(b.Context(), load.Plan{Addr: server.Listener.Addr().String(), Length: 4 * time.Second, Deadline: 500 * time.Millisecond, Groups: []load.Group{
		group("reads", 1000, "GET", func(n int) string { return "/products/" + strconv.Itoa(1+n%6) }),
		group("writes", 100, "POST", func(int) string { return "/products/1/reviews" }),
		group("checkouts", 100, "POST", func(int) string { return "/checkout" }),
	}}))
	const readOnly = 2100 * time.Millisecond
	b.ReportMetric(results["reads"].Between(time.Second, time.Hour).Percent(load.Sample.Served), "%-reads-served")
	b.ReportMetric(results["writes"].Between(readOnly, time.Hour).Percent(load.Sample.Refused), "%-writes-refused")
	b.ReportMetric(results["checkouts"].Between(readOnly, time.Hour).Percent(func(s load.Sample) bool { return s.Status == 500 }), "%-checkouts-attempted")
	b.ReportMetric(0, "ns/op")
}
