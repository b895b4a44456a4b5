package ratelimit_test

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/ratelimit"
)

func stacked(style ratelimit.Headers, limits ...string) http.Handler {
	var stack []func(http.Handler) http.Handler
	for i, text := range limits {
		config := ratelimit.Config{Name: "n" + strconv.Itoa(i), Headers: style, Rules: []ratelimit.Rule{{Limit: limit(text)}}}
		stack = append(stack, Must(ratelimit.New(config)).Handler)
	}
	return scupper.Chain(stack...)(OK)
}

func headers(h http.Handler, names ...string) string {
	header := Serve(h, Request("GET /")).Header()
	var values []string
	for _, name := range names {
		values = append(values, strings.Join(header.Values(name), ", "))
	}
	return strings.Join(values, " | ")
}

func TestIETFHeaders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := stacked(ratelimit.HeadersIETF, "100/m", "2/10s")
		const policy = `"n0";q=100;w=60, "n1";q=2;w=10 | `
		for _, want := range []string{`"n0";r=99;t=1, "n1";r=1;t=5 | `, `"n0";r=98;t=2, "n1";r=0;t=10 | `, `"n0";r=97;t=2, "n1";r=0;t=5 | 5`} {
			Equal(t, "headers", headers(h, "RateLimit-Policy", "RateLimit", "Retry-After"), policy+want)
		}
		Equal(t, "short windows", headers(stacked(ratelimit.HeadersIETF, "5/250ms", "1/1500ms"), "RateLimit-Policy"), `"n0";q=20;w=1, "n1";q=2;w=3`)
	})
}

func TestEveryRemainderIsReportedTruly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := stacked(ratelimit.HeadersIETF, "1000/s")
		for left := 999; left >= 0; left-- {
			Equal(t, "RateLimit", headers(h, "RateLimit"), `"n0";r=`+strconv.Itoa(left)+";t=1")
		}
	})
}

func TestLegacyHeadersShowTheTightestLimiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := stacked(ratelimit.HeadersLegacy, "100/m", "2/10s", "50/m")
		want := "2 | 1 | " + strconv.FormatInt(time.Now().Unix()+5, 10) + " | "
		Equal(t, "headers", headers(h, "X-RateLimit-Limit", "X-RateLimit-Remaining", "X-RateLimit-Reset", "RateLimit"), want)
	})
}

func TestNoHeaders(t *testing.T) {
	h := stacked(ratelimit.HeadersNone, "1/h")
	Equal(t, "headers", len(Serve(h, Request("GET /")).Header()), 0)
	Equal(t, "headers", headers(h, "RateLimit", "Retry-After"), " | 3600")
}
