package ratelimit_test

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper/internal/redistest"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/store/redisstore"
)

func failures(text string) ratelimit.Rule {
	return ratelimit.Rule{
		Name: "hot", Limit: limit(text), ChargeIf: func(status int) bool { return status >= 400 },
		Cost: func(r *http.Request) int { return len(r.URL.Path) },
	}
}

// closing is a store that tells its users when it closes.
type closing struct {
	*distant
	flush func(context.Context) error
}

func (c *closing) OnClose(flush func(context.Context) error) { c.flush = flush }

func TestARefundHoldsNoResponseAndOutlastsAShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		link := &closing{distant: &distant{Buckets: memory(), refundDelay: time.Second}}
		l, start := replica(link, failures("5/d")), time.Now()
		expect(t, l.Handler(OK), "200", "GET /")
		Equal(t, "time", time.Since(start), roundTrip)
		Equal(t, "flush", link.flush(t.Context()), nil)
		Equal(t, "taken", link.taken.Load(), 0)
	})
}

func TestClosingTheRedisStoreLosesNoRefund(t *testing.T) {
	server := redistest.Link{Delay: 20 * time.Millisecond}.Start(t)
	open := func() *redisstore.Store {
		return Must(redisstore.New(server.Client(), redisstore.Config{Timeout: 5 * time.Second}))
	}
	first, second := open(), open()
	defer second.Close()
	expect(t, replica(first, failures("5/d")).Handler(OK), "200", "GET /")
	Equal(t, "close", first.Close(), nil)
	Equal(t, "left", Must(replica(second, failures("5/d")).Peek(t.Context(), hotKey)).Remaining, 5)
}

func TestNoRequestIsRefusedForARefundOnItsWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, text := range []string{"1/d", "2/d", "5/d"} {
			link := &distant{Buckets: memory(), refundDelay: time.Second}
			for range 10 {
				expect(t, replica(link, failures(text)).Handler(OK), "200", "GET /")
			}
		}
		l := replica(&distant{Buckets: memory(), refundDelay: time.Second}, failures("5/d"))
		expect(t, l.Handler(OK), "200", "GET /")
		expect(t, l.Handler(OK), "200", "GET /five")
		expect(t, l.Handler(OK), "200", "GET /")
		Equal(t, "peek", Must(l.Peek(t.Context(), hotKey)).Remaining, 5)
	})
}

func TestRefundsGoBackToTheLot(t *testing.T) {
	rule := failures("20000/d")
	rule.HotKeys = true
	withLot(t, func(t *testing.T, l *ratelimit.Limiter, link *distant) {
		calls := link.calls.Load()
		for range 200 {
			expect(t, l.Handler(OK), "200", "GET /")
		}
		Equal(t, "hardly any calls", link.calls.Load()-calls <= 2, true)
		Equal(t, "flush", l.Flush(t.Context()), nil)
		Equal(t, "taken", link.taken.Load(), 100)
	}, rule)
}
