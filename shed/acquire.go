package shed

import (
	"context"
	"hash/maphash"
	"math/rand/v2"
	"strings"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/client"
	"github.com/scupper-go/scupper/internal/overload"
)

// Work describes a piece of work without an HTTP request. Its priority and
// deadline come from the context.
type Work struct {
	Key   string // who is asking; empty means the context's client
	Route string // the kind of work
	Retry bool   // it has been tried before
}

// Permit is leave to run one piece of work.
type Permit struct{ held *admission }

// Release ends the work. Call it in a defer; further calls do nothing.
func (p Permit) Release() {
	if p.held != nil {
		p.held.finish(overload.Served)
	}
}

// Acquire waits, for a second at most, until the work may start. If it may not, the
// error is a *[scupper.Rejection], or the cause of ctx's cancellation. Work that has
// started is never recalled.
func (s *Shedder) Acquire(ctx context.Context, work Work) (Permit, error) {
	if work.Key == "" {
		work.Key = client.From(ctx)
	}
	a := &admission{Ticket: overload.Ticket{Stripe: rand.Uint32()}, shedder: s, ctx: ctx}
	now := a.prepare(work.Key, scupper.PriorityFrom(ctx))
	s.core.Identify(&a.Ticket, now, maphash.String(s.seed, work.Route), func() string { return strings.Clone(printable(work.Route)) })
	if !a.enter(now) {
		a.Retry = work.Retry
		a.arrive()
	}
	if s.base.Observed() {
		a.report(work.Key, work.Route)
	}
	switch a.Verdict {
	case overload.Admitted:
		return Permit{a}, nil
	case overload.Undecided:
		return Permit{}, context.Cause(ctx)
	default:
		return Permit{}, new(s.rejection(a.reason()))
	}
}
