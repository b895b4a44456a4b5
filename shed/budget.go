package shed

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/scupper-go/scupper/internal/clock"
	"github.com/scupper-go/scupper/internal/guard"
)

// budgeted is [context.WithTimeout] with the timer set only once something watches the context. That costs
// more than all the guards together, and a request that is refused never needs it.
type budgeted struct {
	context.Context // the parent

	ends  time.Duration // on the shared clock
	timed atomic.Pointer[timed]
	over  atomic.Bool
}

type timed struct {
	context.Context
	cancel context.CancelFunc
}

// arm returns the real context, which it makes at the first call.
func (b *budgeted) arm() context.Context {
	if t := b.timed.Load(); t != nil {
		return t.Context
	}
	t := new(timed)
	t.Context, t.cancel = context.WithTimeout(b.Context, b.ends-clock.Now())
	won := b.timed.CompareAndSwap(nil, t)
	if !won || b.over.Load() {
		t.cancel()
	}
	return b.timed.Load().Context
}

// cancel ends the context.
func (b *budgeted) cancel() {
	b.over.Store(true)
	if t := b.timed.Load(); t != nil {
		t.cancel()
	}
}

func (b *budgeted) Deadline() (time.Time, bool) { return b.arm().Deadline() }

func (b *budgeted) Done() <-chan struct{} { return b.arm().Done() }

func (b *budgeted) Err() error {
	if t := b.timed.Load(); t != nil {
		return t.Err()
	}
	return b.errAt(clock.Now())
}

// errAt is Err for a caller that has read the clock.
func (b *budgeted) errAt(now time.Duration) error {
	if b.timed.Load() == nil && now < b.ends && !b.over.Load() && b.Context.Err() == nil {
		return nil
	}
	return b.arm().Err()
}

func (b *budgeted) Value(key any) any {
	if t := b.timed.Load(); t != nil {
		return t.Value(key)
	}
	return b.Context.Value(key)
}

// errAt returns ctx's error, given the shared clock's time.
func errAt(ctx context.Context, now time.Duration) error {
	if b, ok := ctx.(*budgeted); ok {
		return b.errAt(now)
	}
	return ctx.Err()
}

// timeLeft returns how long ctx has, given the shared clock's time, or false if it has no deadline.
func timeLeft(ctx context.Context, now time.Duration) (time.Duration, bool) {
	b, limited := ctx.(*budgeted)
	if limited {
		ctx = b.Context
	}
	deadline, ok := guard.Deadline(ctx)
	switch {
	case ok && limited:
		return min(time.Until(deadline), b.ends-now), true
	case ok:
		return time.Until(deadline), true
	case limited:
		return b.ends - now, true
	}
	return 0, false
}
