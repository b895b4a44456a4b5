package shed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/memo"
	"github.com/scupper-go/scupper/internal/record"
	"github.com/scupper-go/scupper/internal/rpc"
	"github.com/scupper-go/scupper/internal/stripe"
)

// DrainerConfig configures a [Drainer]. The zero value is ready to use.
type DrainerConfig struct {
	// Name identifies the drainer in events. Empty means "drain".
	Name string

	Options scupper.Options

	// Delay is how long requests are still served after readiness fails. It must
	// be longer than the load balancer takes to notice. Zero means 5 seconds.
	Delay time.Duration

	// Stream marks long-lived requests. When the delay is over, their context is
	// cancelled with the cause [ErrDraining].
	Stream func(*http.Request) bool

	// Health marks health probes, which are never refused. Nil means
	// [IsHealthProbe].
	Health func(*http.Request) bool
}

// ErrDraining is why a stream's context was cancelled at shutdown.
var ErrDraining = errors.New("shed: the server is shutting down")

// Drainer lets a process stop without losing a request. It is safe for concurrent
// use.
type Drainer struct {
	base   *guard.Base
	config DrainerConfig
	counts guard.Counts

	closing closing
	unready atomic.Bool
	ending  context.Context // done when the delay is over
	end     context.CancelFunc

	active stripe.Counter // the requests in flight
}

// NewDrainer returns a drainer, or an error that names the bad field.
func NewDrainer(config DrainerConfig) (*Drainer, error) {
	base, err := guard.New("drain", config.Name, false, config.Options)
	if err != nil {
		return nil, fmt.Errorf("shed: Drainer%w", err)
	}
	if config.Delay < 0 {
		return nil, fmt.Errorf("shed: DrainerConfig.Delay is %v, must not be negative", config.Delay)
	}
	config.Delay = cmp.Or(config.Delay, 5*time.Second)
	if config.Health == nil {
		config.Health = IsHealthProbe
	}
	d := &Drainer{base: base, config: config}
	d.ending, d.end = context.WithCancel(context.Background())
	d.closing.drainer = d
	return d, nil
}

// SetShadow switches shadow mode, in which late arrivals are served.
func (d *Drainer) SetShadow(on bool) { d.base.SetShadow(on) }

// DrainerStats describes a [Drainer].
type DrainerStats struct {
	Name   string
	Shadow bool

	Draining bool // Shutdown has begun
	InFlight int

	// The requests that arrived after the delay.
	Refused, ShadowRefused uint64
}

// Stats returns the drainer's current figures.
func (d *Drainer) Stats() DrainerStats {
	stats := DrainerStats{Name: d.base.Name, Shadow: d.base.Shadow(), Draining: d.unready.Load(), InFlight: int(d.active.Sum())}
	_, stats.Refused, stats.ShadowRefused = d.counts.Totals()
	return stats
}

// Ready is the readiness probe: 200 until [Drainer.Shutdown] begins, then 503.
func (d *Drainer) Ready(w http.ResponseWriter, r *http.Request) {
	if d.unready.Load() {
		d.rejection().ServeHTTP(w, r)
	}
}

// Ending is closed when the delay is over. A stream that DrainerConfig.Stream does
// not mark should watch it, and finish.
func (d *Drainer) Ending() <-chan struct{} { return d.ending.Done() }

// Handler keeps count of the requests that reach next. Once shutdown begins it
// closes each connection after its response, unless that is an upgrade, and when the delay is over it refuses
// new requests with 503.
func (d *Drainer) Handler(next http.Handler) http.Handler {
	return memo.Beside(next).Handler(func(w http.ResponseWriter, r *http.Request) {
		w, rec, loan := record.Borrow(w)
		d.serve(next, w, rec, r)
		loan.Return()
	})
}

func (d *Drainer) serve(next http.Handler, w http.ResponseWriter, rec *record.Record, r *http.Request) {
	active, outer := d.active.At(rec.Facts().Stripe), d.watch(rec)
	active.Add(1)
	defer func() {
		rec.EndHook(w, outer)
		active.Add(-1)
	}()
	if d.unready.Load() && d.ending.Err() != nil && !d.config.Health(r) && !d.base.Skips(r) && d.refuse(w, r) {
		return
	}
	if d.config.Stream != nil && d.config.Stream(r) || r.URL.Path == rpc.HealthWatch {
		d.serveStream(next, w, r)
		return
	}
	next.ServeHTTP(w, r)
}

// serveStream cancels r's context when the delay is over.
func (d *Drainer) serveStream(next http.Handler, w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	defer context.AfterFunc(d.ending, func() { cancel(ErrDraining) })()
	guard.ServeWith(ctx, next, w, r)
}

func (d *Drainer) refuse(w http.ResponseWriter, r *http.Request) bool {
	shadow, rej := d.base.Shadow(), d.rejection()
	kind := guard.Outcome(true, shadow)
	d.counts.Add(0, kind)
	d.base.Report(r.Context(), w, scupper.Event{Kind: kind, Reason: rej.Reason, Route: guard.Route(w, r), Duration: rej.RetryAfter}, 0)
	if !shadow {
		d.base.Refuse(w, r, rej)
	}
	return !shadow
}

func (d *Drainer) rejection() *scupper.Rejection {
	return &scupper.Rejection{Guard: d.base.Name, Reason: scupper.ReasonDraining, Status: http.StatusServiceUnavailable, RetryAfter: time.Second}
}

// idlePoll is how often Shutdown looks whether the last request has ended.
const idlePoll = 5 * time.Millisecond

// Shutdown fails readiness, waits for the delay, tells streams to end, waits for
// the requests in flight, hijacked ones included, and then shuts the servers down.
// If ctx ends first it closes the servers, and returns ctx's error.
func (d *Drainer) Shutdown(ctx context.Context, servers ...*http.Server) (err error) {
	if d.unready.CompareAndSwap(false, true) {
		d.base.Emit(scupper.Event{Kind: scupper.EventStateChanged, From: scupper.StateNormal, To: scupper.StateDraining})
		_ = guard.Sleep(ctx, d.config.Delay) // ctx is checked below
		d.end()
	}
	for ctx.Err() == nil && (d.ending.Err() == nil || d.active.Sum() > 0) {
		_ = guard.Sleep(ctx, idlePoll)
	}
	for _, server := range servers {
		if failure := server.Shutdown(ctx); failure != nil {
			err = cmp.Or(err, failure)
			_ = server.Close()
		}
	}
	return cmp.Or(ctx.Err(), err)
}
