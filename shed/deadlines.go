package shed

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/client"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/memo"
	"github.com/scupper-go/scupper/internal/record"
	"github.com/scupper-go/scupper/internal/rpc"
	"github.com/scupper-go/scupper/internal/stripe"
	"github.com/scupper-go/scupper/keyfunc"
)

// NoDeadline is the budget of a route that has none, such as a stream.
const NoDeadline time.Duration = -1

// DeadlinesConfig configures [Deadlines].
type DeadlinesConfig struct {
	// Name identifies the guard in events. Empty means "deadline".
	Name string

	// Options apply as usual. In shadow mode no deadline is set, but answers that
	// would have missed one are left out of the goodput metric.
	Options scupper.Options

	// Default is the budget of routes that are not in Routes. Zero means none.
	Default time.Duration

	// Routes gives budgets by route pattern. One without a method matches every
	// method for which there is no other. [Deadlines.CheckRoutes] finds one that
	// names no route.
	Routes map[string]time.Duration

	// Route gives a request's route pattern, usually [keyfunc.Route]. It is
	// required with Routes.
	Route keyfunc.Func

	// Incoming lets a caller shorten the budget, with Envoy's, gRPC's or Connect's timeout
	// header or through [Deadlines.Transport]. Envoy's expected timeout ends the
	// context only if the response has not started, so it is not the context's Deadline.
	Incoming bool
}

// Deadlines gives each request a time budget. It only sets the context's deadline,
// with no goroutine and no buffering, so handlers must watch their context. It is
// safe for concurrent use.
type Deadlines struct {
	base    *guard.Base
	config  DeadlinesConfig
	route   *memo.Func
	budgets atomic.Pointer[budgets]
	counts  guard.Counts
}

// NewDeadlines returns the guard, or an error that names the bad field.
func NewDeadlines(config DeadlinesConfig) (*Deadlines, error) {
	base, err := guard.New("deadline", config.Name, false, config.Options)
	if err != nil {
		return nil, fmt.Errorf("shed: Deadlines%w", err)
	}
	d := &Deadlines{base: base, config: config, route: memo.NewFunc(config.Route)}
	routes := make(map[string]Budget, len(config.Routes))
	for pattern, timeout := range config.Routes {
		routes[pattern] = Budget{Timeout: timeout}
	}
	first, err := d.newBudgets("DeadlinesConfig.", Budget{Timeout: config.Default}, routes)
	if err != nil {
		return nil, err
	}
	d.budgets.Store(first)
	return d, nil
}

// CheckRoutes returns an error that names the nearest route, for each pattern in Routes that
// the router lacks. Call it once the routes are in. The first request makes the same check,
// and logs the error.
func (d *Deadlines) CheckRoutes() error { return d.budgets.Load().audit.Check() }

// SetShadow switches shadow mode.
func (d *Deadlines) SetShadow(on bool) { d.base.SetShadow(on) }

// DeadlinesStats describes [Deadlines].
type DeadlinesStats struct {
	Name   string
	Shadow bool

	// The requests and calls that had no time left, since the guard was made.
	Refused, ShadowRefused uint64

	// RouteError is the text of the error from the last check of the routes, or empty.
	RouteError string
}

// Stats returns the guard's current figures.
func (d *Deadlines) Stats() DeadlinesStats {
	stats := DeadlinesStats{Name: d.base.Name, Shadow: d.base.Shadow(), RouteError: d.budgets.Load().audit.Problem()}
	_, stats.Refused, stats.ShadowRefused = d.counts.Totals()
	return stats
}

// Handler sets the deadline of the requests that reach next. It refuses with 503 a
// request that arrives with no time left, and answers 504 for a handler that
// returns after the deadline without having written anything.
func (d *Deadlines) Handler(next http.Handler) http.Handler {
	stage := memo.Before(next)
	return stage.Handler(func(w http.ResponseWriter, r *http.Request) {
		w, rec, loan := record.Borrow(w)
		known := stage.Open(rec.Memo())
		given := d.budget(known, rec, r)
		budget, toRespond, shadow := given.Timeout, NoDeadline, given.Shadow || d.base.Shadow()
		if d.config.Incoming {
			budget, toRespond = shortenByHeaders(budget, r.Header), timeoutIn(r.Header, envoyExpected)
			if rpc.ProtocolOf(r) != rpc.None {
				budget = shorter(budget, timeoutIn(r.Header, connectTimeout))
			}
		}
		arrived := known.Arrived()
		switch {
		case budget == NoDeadline && toRespond == NoDeadline, d.base.Exempts(known, r):
			guard.ServeWith(d.introduce(r.Context(), w, r), next, w, r)
		case budget == 0 && d.refuses(r.Context(), w, shadow, d.routeOf(known, w, r)):
			d.base.Refuse(w, r, d.rejection())
		default:
			d.serve(known, allowance{arrived, budget, toRespond, shadow}, next, w, r)
		}
		loan.Return()
	})
}

// allowance is the time that a request has for its whole response, and to start it. Either may be NoDeadline.
type allowance struct {
	from, budget, toRespond time.Duration
	shadow                  bool // it is not enforced
}

func (d *Deadlines) serve(known memo.View, a allowance, next http.Handler, w http.ResponseWriter, r *http.Request) {
	ctx, rec := r.Context(), scupper.RecordOf(w)
	guard.Facts(rec).Expect(w, r)
	if a.budget != NoDeadline {
		limited := &budgeted{Context: ctx, ends: a.from + min(a.budget, maxUptime)}
		defer limited.cancel()
		ctx = limited
	}
	if shorter(a.budget, a.toRespond) != a.budget {
		var cancel context.CancelFunc
		ctx, cancel = withTimeoutUntilResponse(ctx, a.toRespond, rec)
		defer cancel()
	}
	inner := ctx
	if a.shadow {
		inner = r.Context()
	}
	if labelled := d.introduce(inner, w, r); labelled != nil {
		inner = labelled
	}
	guard.ServeWith(inner, next, w, r)
	if errAt(ctx, known.Ended()) != context.DeadlineExceeded { //nolint:errorlint // a context's error is never wrapped
		return
	}
	guard.Facts(rec).Late = true
	if (rec.Status() == 0 || record.Of(w).LacksTrailers()) && !a.shadow {
		scupper.WriteError(w, r, context.DeadlineExceeded)
	}
}

func (d *Deadlines) routeOf(known memo.View, w http.ResponseWriter, r *http.Request) string {
	if d.route == nil {
		return guard.Route(w, r)
	}
	return known.Get(d.route, r)
}

// introduce names the peer as the client, as [guard.Base.Introduce] does.
func (d *Deadlines) introduce(ctx context.Context, w http.ResponseWriter, r *http.Request) context.Context {
	return d.base.Introduce(ctx, w, r, "", client.Peer, rand.Uint32())
}

func (d *Deadlines) budget(known memo.View, rec *record.Record, r *http.Request) Budget {
	b := d.budgets.Load()
	b.audit.CheckOnce()
	if b.byRoute.Empty() {
		return b.byRoute.Unlisted()
	}
	pattern := known.Get(d.route, r)
	rec.NoteRoute(pattern)
	return b.byRoute.Find(pattern, r.Method)
}

// Transport tells the servers called through next how much of each call's deadline
// is left, for gRPC and [DeadlinesConfig.Incoming]. A call with none left
// fails with a *[scupper.Rejection]. A nil next means [http.DefaultTransport].
func (d *Deadlines) Transport(next http.RoundTripper) http.RoundTripper {
	return guard.NewTransport(next, func(next http.RoundTripper, r *http.Request) (*http.Response, error) {
		deadline, ok := r.Context().Deadline()
		expired := errors.Is(r.Context().Err(), context.DeadlineExceeded) // Envoy's timeout sets no deadline
		if !ok && !expired || d.base.Skips(r) {
			return next.RoundTrip(r)
		}
		left, shadow := time.Until(deadline), d.base.Shadow()
		if (expired || left < time.Millisecond) && d.refuses(r.Context(), nil, shadow, "") {
			return guard.Unsent(r, d.rejection())
		}
		if !shadow {
			r = withBudget(r, left)
		}
		return next.RoundTrip(r)
	})
}

// refuses reports work that has no time left, and whether to refuse it.
func (d *Deadlines) refuses(ctx context.Context, w http.ResponseWriter, shadow bool, route string) bool {
	kind := guard.Outcome(true, shadow)
	d.counts.Add(stripe.Local(), kind)
	d.base.Report(ctx, w, scupper.Event{Kind: kind, Reason: scupper.ReasonDeadline, Route: route, Duration: d.rejection().RetryAfter}, 0)
	return !shadow
}

func (d *Deadlines) rejection() *scupper.Rejection {
	return &scupper.Rejection{Guard: d.base.Name, Reason: scupper.ReasonDeadline, Status: http.StatusServiceUnavailable, RetryAfter: time.Second}
}
