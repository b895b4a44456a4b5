package scupper_test

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/bulkhead"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/shed"
)

// accessLog serves a request, and returns what its record adds to a line of the log.
func accessLog(h http.Handler) string {
	var log Log
	Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w, rec := scupper.Track(w)
		h.ServeHTTP(w, r)
		slog.New(slog.NewTextHandler(&log, nil)).Info("request", rec.Attr())
	}), Request("GET /", "Grpc-Timeout", "0m"))
	_, attrs, _ := strings.Cut(log.String(), "msg=request")
	return strings.TrimSpace(strings.ReplaceAll(attrs, "scupper.", ""))
}

func hourlyLimit(name string, options scupper.Options) func(http.Handler) http.Handler {
	rules := []ratelimit.Rule{{Name: "ip", Limit: ratelimit.Limit{Count: 1, Per: time.Hour}}}
	return Must(ratelimit.New(ratelimit.Config{Name: name, Options: options, Rules: rules})).Handler
}

func TestTheRecordHoldsEveryRefusal(t *testing.T) {
	shadow := scupper.Options{Shadow: true}
	handler := scupper.Chain(hourlyLimit("a", shadow), hourlyLimit("b", shadow), hourlyLimit("c", scupper.Options{}))(Sleeping(0))
	Equal(t, "admitted", accessLog(handler), "")
	Equal(t, "refused", accessLog(handler), "guard=c rule=ip reason=rate_limited "+
		"shadow.guard=a shadow.rule=ip shadow.reason=rate_limited shadow_2.guard=b shadow_2.rule=ip shadow_2.reason=rate_limited")

	deadlines := Must(shed.NewDeadlines(shed.DeadlinesConfig{Name: "time", Options: shadow, Incoming: true}))
	Equal(t, "no time left", accessLog(deadlines.Handler(Sleeping(0))), "shadow.guard=time shadow.reason=deadline")
	Equal(t, "a call's refusal", accessLog(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scupper.WriteError(w, r, &scupper.Rejection{Guard: "db", Reason: scupper.ReasonBreakerOpen})
	})), "guard=db reason=breaker_open")
	Equal(t, "no record", len((*scupper.Record)(nil).Decisions()), 0)
}

func TestTheRecordHoldsTheTimeWaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := Must(bulkhead.New(bulkhead.Config{MaxConcurrent: 1, MaxQueue: 1, MaxWait: 2 * time.Second}))
		time.AfterFunc(3*time.Second, Must(pool.Acquire(t.Context(), "")).Release)
		Equal(t, "refused", accessLog(pool.Handler(Sleeping(0))), "guard=bulkhead rule=total reason=bulkhead_full waited=2s")
		Equal(t, "admitted", accessLog(pool.Handler(Sleeping(0))), "waited=1s")
	})
}

// priorityObserver notes the priority in the context of each decision.
type priorityObserver struct {
	scupper.Observer
	seen []string
}

func (o *priorityObserver) ObserveContext(ctx context.Context, e scupper.Event, _ time.Duration) {
	o.seen = append(o.seen, e.Kind.String()+" "+scupper.PriorityFrom(ctx).String())
}

func TestObserversOfBothKindsSeeEachDecision(t *testing.T) {
	plain, contextual := new(Events), new(priorityObserver)
	handler := hourlyLimit("api", scupper.Options{Observer: scupper.Observers(plain, scupper.Observers(contextual))})(Sleeping(0))
	for range 2 {
		Serve(handler, Request("GET /").WithContext(scupper.WithPriority(t.Context(), scupper.PriorityHigh)))
	}
	Equal(t, "with contexts", strings.Join(contextual.seen, ", "), "admitted high, refused high")
	Equal(t, "without", len(plain.Of(scupper.EventAdmitted))+len(plain.Of(scupper.EventRefused)), 2)
}
