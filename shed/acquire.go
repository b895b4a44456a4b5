package shed

import (
	"context"
	"hash/maphash"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/client"
	"github.com/scupper-go/scupper/internal/clock"
	"github.com/scupper-go/scupper/internal/overload"
	"github.com/scupper-go/scupper/internal/stripe"
)

// Work describes a piece of work without an HTTP request. Its priority and
// deadline come from the context.
type Work struct {
	Key   string // who is asking; empty means the context's client
	Route string // the kind of work
	Retry bool   // it has been tried before
}

// Permit is leave to run one piece of work.
type Permit struct {
	held *reusable
	use  uint64
}

// reusable is the admission of one Permit after another.
type reusable struct {
	admission
	uses atomic.Uint64 // so that releasing an old Permit again does not end a newer one's work
}

var reusables = sync.Pool{New: func() any {
	fresh := new(reusable)
	fresh.Stripe = stripe.Local()
	return fresh
}}

func (r *reusable) recycle() {
	if r.reset() {
		reusables.Put(r)
	}
}

// Release ends the work. Call it in a defer; further calls do nothing.
func (p Permit) Release() {
	if p.held != nil && p.held.uses.CompareAndSwap(p.use, p.use+1) {
		p.held.finish(clock.Now(), overload.Served)
		p.held.recycle()
	}
}

// Acquire waits, for a second at most, until the work may start. If it may not, the
// error is a *[scupper.Rejection], or the cause of ctx's cancellation. Work that has
// started is never recalled.
func (s *Shedder) Acquire(ctx context.Context, work Work) (Permit, error) {
	if work.Key == "" {
		work.Key = client.From(ctx)
	}
	a := reusables.Get().(*reusable)
	a.shedder, a.ctx = s, ctx
	now := a.prepare(clock.Now(), work.Key, scupper.PriorityFrom(ctx))
	s.core.Identify(&a.Ticket, now, maphash.String(s.seed, work.Route), func() string { return strings.Clone(printable(work.Route)) })
	if !a.enter(now) {
		a.Retry = work.Retry
		a.arrive()
	}
	if s.base.Observed() {
		a.report(nil, work.Key, work.Route)
	}
	if a.Verdict == overload.Admitted {
		return Permit{a, a.uses.Load()}, nil
	}
	defer a.recycle()
	if a.Verdict == overload.Undecided {
		return Permit{}, context.Cause(ctx)
	}
	return Permit{}, new(s.rejection(a.reason()))
}
