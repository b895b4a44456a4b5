package bench

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/gin-gonic/gin"
	"github.com/go-chi/chi/v5"

	"github.com/scupper-go/scupper/adapter/chiadapter"
	"github.com/scupper-go/scupper/adapter/ginadapter"
	"github.com/scupper-go/scupper/breaker"
	"github.com/scupper-go/scupper/bulkhead"
	"github.com/scupper-go/scupper/degrade"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/retry"
	"github.com/scupper-go/scupper/shed"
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

func BenchmarkTransports(b *testing.B) {
	server := RoundTripper(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
	})
	for _, hosts := range []int{10, 100} {
		requests := make([]*http.Request, hosts)
		for i := range requests {
			requests[i] = Must(http.NewRequest(http.MethodGet, fmt.Sprintf("http://host%d.test/", i), nil))
		}
		for name, transport := range map[string]http.RoundTripper{
			"bare":      server,
			"ratelimit": Must(ratelimit.New(ratelimit.Config{Rules: []ratelimit.Rule{{Limit: ample}}})).Transport(server),
			"breaker":   Must(breaker.New(breaker.Config{})).Transport(server),
			"bulkhead":  Must(bulkhead.New(bulkhead.Config{MaxConcurrent: 10})).Transport(server),
			"retry":     Must(retry.New(retry.Config{})).Transport(server),
			"degrade":   Must(degrade.New(degrade.Config{})).Transport(server),
		} {
			b.Run(fmt.Sprintf("%s-%d-hosts/scupper", name, hosts), func(b *testing.B) {
				b.ReportAllocs()
				for i := 0; b.Loop(); i++ {
					Must(transport.RoundTrip(requests[i%hosts])).Body.Close()
				}
			})
		}
	}
}

func BenchmarkDecisions(b *testing.B) {
	ctx, limiter := context.Background(), Must(ratelimit.New(ratelimit.Config{Rules: []ratelimit.Rule{{Limit: ample}}}))
	shedder, compartment, retrier := Must(shed.New(shed.Config{})), Must(bulkhead.New(bulkhead.Config{MaxConcurrent: 10})), Must(retry.New(retry.Config{}))
	for name, decide := range map[string]func() error{
		"ratelimit": func() error { return limiter.Allow(ctx, ratelimit.Claim{Key: "user"}) },
		"shed":      func() error { permit, err := shedder.Acquire(ctx, shed.Work{}); permit.Release(); return err },
		"bulkhead":  func() error { permit, err := compartment.Acquire(ctx, ""); permit.Release(); return err },
		"retry":     func() error { return retrier.Do(ctx, "", func(context.Context) error { return nil }) },
	} {
		b.Run(name+"/scupper", func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := decide(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
