package bench

import (
	"net/http"
	"runtime"
	"testing"

	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"github.com/failsafe-go/failsafe-go/failsafehttp"

	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/shed"
)

// A contender is a handler made afresh for each run.
type contender struct {
	name string
	make func() http.Handler
}

// compare drives each contender from one goroutine, and from one for each core.
func compare(b *testing.B, requests []*http.Request, contenders ...contender) {
	for _, mode := range []struct {
		name    string
		callers int
	}{{"serial", 1}, {"parallel", runtime.GOMAXPROCS(0)}} {
		for _, c := range contenders {
			b.Run(mode.name+"/"+c.name, func(b *testing.B) { drive(b, c.make(), requests, mode.callers, admitted) })
		}
	}
}

func BenchmarkShedIdle(b *testing.B) {
	compare(b, clients(10_000, ipv4),
		contender{"scupper", func() http.Handler { return Must(shed.New(shed.Config{})).Handler(OK) }},
		contender{"failsafe-go", func() http.Handler {
			return failsafehttp.NewHandler(OK, adaptivelimiter.NewWithDefaults[*http.Response]())
		}})
}
