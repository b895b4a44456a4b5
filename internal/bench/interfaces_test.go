package bench

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/go-chi/chi/v5"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/scupper-go/scupper/adapter/chiadapter"
	"github.com/scupper-go/scupper/adapter/ginadapter"
	"github.com/scupper-go/scupper/breaker"
	"github.com/scupper-go/scupper/bulkhead"
	"github.com/scupper-go/scupper/degrade"
	"github.com/scupper-go/scupper/internal/redistest"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/metrics"
	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/retry"
	"github.com/scupper-go/scupper/shed"
	"github.com/scupper-go/scupper/store"
	"github.com/scupper-go/scupper/store/redisstore"
)

// routed returns requests from many clients to so many routes.
func routed(routes int) []*http.Request {
	requests := clients(10_000, ipv4)
	for i, r := range requests {
		r.URL = &url.URL{Path: fmt.Sprintf("/r%d/7", i%routes)}
	}
	return requests
}

// limitsByRoute is a limiter with a rule for each route.
func limitsByRoute(routes int, route keyfunc.Func, pattern string) middleware {
	rules := make([]ratelimit.Rule, routes)
	for i := range rules {
		rules[i] = ratelimit.Rule{Name: strconv.Itoa(i), Routes: []string{fmt.Sprintf(pattern, i)}, Limit: ample}
	}
	return Must(ratelimit.New(ratelimit.Config{Route: route, Rules: rules})).Handler
}

// A limit for each route, under each router. The bare router is there to be subtracted.
func BenchmarkRouters(b *testing.B) {
	gin.SetMode(gin.ReleaseMode)
	for _, routes := range []int{20, 200} {
		for _, name := range []string{"scupper", "bare"} {
			mux, tree, engine := http.NewServeMux(), chi.NewRouter(), gin.New()
			handlers := map[string]http.Handler{"ServeMux": mux, "chi": tree, "gin": engine}
			if name == "scupper" {
				handlers["ServeMux"] = limitsByRoute(routes, keyfunc.Route(mux), "/r%d/{id}")(mux)
				tree.Use(limitsByRoute(routes, chiadapter.Route(tree), "/r%d/{id}"))
				engine.Use(ginadapter.Wrap(limitsByRoute(routes, ginadapter.Route(engine), "/r%d/:id")))
			}
			for i := range routes {
				mux.Handle(fmt.Sprintf("/r%d/{id}", i), OK)
				tree.Handle(fmt.Sprintf("/r%d/{id}", i), OK)
				engine.GET(fmt.Sprintf("/r%d/:id", i), func(*gin.Context) {})
			}
			for router, h := range handlers {
				b.Run(fmt.Sprintf("%s-%d-routes/%s", router, routes, name), func(b *testing.B) { drive(b, h, routed(routes), 1, admitted) })
			}
		}
	}
}

// The whole stack, with metrics, under each kind of key.
func BenchmarkKeys(b *testing.B) {
	withHeader := func(name string, value func(i int) string) []*http.Request {
		requests := clients(10_000, ipv4)
		for i, r := range requests {
			r.Header = r.Header.Clone()
			r.Header.Set(name, value(i))
		}
		return requests
	}
	run := func(name string, key keyfunc.Func, requests func() []*http.Request) {
		b.Run(name+"/scupper", func(b *testing.B) { drive(b, newStack(true, key, ample).around(OK), requests(), 1, admitted) })
	}
	run("1-key", nil, func() []*http.Request { return clients(1, ipv4) })
	run("100k-keys", nil, func() []*http.Request { return clients(100_000, ipv4) })
	run("Zipf", nil, func() []*http.Request { return zipf(clients(100_000, ipv4)) })
	run("IPv6", nil, func() []*http.Request { return clients(10_000, ipv6) })
	run("bearer", keyfunc.Bearer(), func() []*http.Request {
		return withHeader("Authorization", func(i int) string { return fmt.Sprintf("Bearer %064d", i) })
	})
	run("8-proxies", Must(keyfunc.ClientIP(keyfunc.Proxies{Header: "X-Forwarded-For", Hops: 8})), func() []*http.Request {
		return withHeader("X-Forwarded-For", func(i int) string { return strings.TrimSuffix(ipv4(i), ":50000") + strings.Repeat(", 10.0.0.1", 7) })
	})
}

// With three times the keys that the table holds, nearly every request evicts one.
func BenchmarkFullTable(b *testing.B) {
	const keys = 3 << 20
	addresses, r, w := make([]string, keys), clients(1, ipv4)[0], newSink()
	h := newStack(true, nil, ratelimit.Limit{Count: 1000, Per: 1000 * day}).around(OK)
	for i := range addresses {
		addresses[i] = ipv4(i)
		r.RemoteAddr = addresses[i]
		w.serve(h, r)
	}
	next := 0
	b.Run("scupper", func(b *testing.B) {
		b.ReportAllocs()
		for ; b.Loop(); next++ {
			if r.RemoteAddr = addresses[next%keys]; w.serve(h, r) != admitted {
				b.Fatal("a key was refused")
			}
		}
	})
}

// inEachStore runs a benchmark with no Store, and with Redis.
func inEachStore(b *testing.B, run func(name string, shared store.Store)) {
	shared := Must(redisstore.New(redistest.Start(b).Client(), redisstore.Config{}))
	defer shared.Close()
	run("memory", nil)
	run("Redis", shared)
}

// storeGuards returns the guards that use a Store, which may be nil.
func storeGuards(shared store.Store) (*ratelimit.Limiter, *bulkhead.Bulkhead, *degrade.Ladder) {
	places := bulkhead.Config{Name: "bench", MaxConcurrent: 10}
	if shared != nil {
		places.Store, places.FleetMax = shared, 10
	}
	return Must(ratelimit.New(ratelimit.Config{Name: "bench", Store: shared, Rules: []ratelimit.Rule{{Limit: ample}}})),
		Must(bulkhead.New(places)), Must(degrade.New(degrade.Config{Name: "bench", Store: shared}))
}

func BenchmarkHandlers(b *testing.B) {
	run := func(name string, guard middleware) {
		b.Run(name+"/scupper", func(b *testing.B) { drive(b, guard(OK), clients(10_000, ipv4), 1, admitted) })
	}
	run("deadlines", Must(shed.NewDeadlines(shed.DeadlinesConfig{Default: time.Second})).Handler)
	run("drainer", Must(shed.NewDrainer(shed.DrainerConfig{})).Handler)
	run("metrics", Must(metrics.New(prometheus.NewRegistry(), metrics.Config{})).Handler)
	inEachStore(b, func(name string, shared store.Store) {
		limiter, compartment, ladder := storeGuards(shared)
		run("ratelimit-"+name, limiter.Handler)
		run("bulkhead-"+name, compartment.Handler)
		run("degrade-"+name, ladder.Handler)
	})
}

func BenchmarkTransports(b *testing.B) {
	header := http.Header{"Content-Type": {"application/json"}, "Content-Length": {"0"}}
	server := RoundTripper(func(r *http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Header: header, Body: http.NoBody, Request: r}, nil
	})
	run := func(name string, transport http.RoundTripper) {
		for _, hosts := range []int{10, 100} {
			requests := make([]*http.Request, hosts)
			for i := range requests {
				requests[i] = Must(http.NewRequest(http.MethodGet, fmt.Sprintf("http://host%d.test/", i), nil))
				requests[i].Header.Set("Accept", "application/json")
			}
			b.Run(fmt.Sprintf("%s-%d-hosts/scupper", name, hosts), func(b *testing.B) {
				b.ReportAllocs()
				for i := 0; b.Loop(); i++ {
					Must(transport.RoundTrip(requests[i%hosts])).Body.Close()
				}
			})
		}
	}
	run("bare", server)
	run("breaker", Must(breaker.New(breaker.Config{})).Transport(server))
	run("retry", Must(retry.New(retry.Config{})).Transport(server))
	inEachStore(b, func(name string, shared store.Store) {
		limiter, compartment, ladder := storeGuards(shared)
		run("ratelimit-"+name, limiter.Transport(server))
		run("bulkhead-"+name, compartment.Transport(server))
		run("degrade-"+name, ladder.Transport(server))
	})
}

func BenchmarkDecisions(b *testing.B) {
	ctx, nothing := context.Background(), func(context.Context) error { return nil }
	run := func(name string, decide func() error) {
		b.Run(name+"/scupper", func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := decide(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	shedder, circuit, retrier := Must(shed.New(shed.Config{})), Must(breaker.New(breaker.Config{})), Must(retry.New(retry.Config{}))
	run("shed", func() error { permit, err := shedder.Acquire(ctx, shed.Work{}); permit.Release(); return err })
	run("breaker", func() error { return circuit.Do(ctx, "", nothing) })
	run("retry", func() error { return retrier.Do(ctx, "", nothing) })
	inEachStore(b, func(name string, shared store.Store) {
		limiter, compartment, _ := storeGuards(shared)
		run("ratelimit-"+name, func() error { return limiter.Allow(ctx, ratelimit.Claim{Key: "user"}) })
		run("bulkhead-"+name, func() error { permit, err := compartment.Acquire(ctx, ""); permit.Release(); return err })
	})
}
