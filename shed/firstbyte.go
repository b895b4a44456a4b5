package shed

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/record"
)

// untilResponse is a context whose deadline is lifted when the response starts, as Envoy's
// per-try timeout is.
type untilResponse struct {
	context.Context // the parent

	ending   context.Context
	end      context.CancelCauseFunc
	deadline time.Time
	timer    *time.Timer
	lifted   atomic.Bool

	record *scupper.Record
	outer  record.Watcher
}

type untilResponseKey struct{}

// withTimeoutUntilResponse is [context.WithTimeout] for the time before rec has a status.
func withTimeoutUntilResponse(parent context.Context, timeout time.Duration, rec *scupper.Record) (context.Context, context.CancelFunc) {
	c := &untilResponse{Context: parent, deadline: time.Now().Add(timeout), record: rec}
	c.ending, c.end = context.WithCancelCause(parent)
	c.timer = time.AfterFunc(timeout, func() { c.end(context.DeadlineExceeded) })
	c.outer = guard.Facts(rec).Watch(c)
	return c, func() {
		guard.Facts(rec).Watch(c.outer)
		c.timer.Stop()
		c.end(nil)
	}
}

// Progressed implements [record.Watcher].
func (c *untilResponse) Progressed() {
	if c.record.Status() != 0 && c.timer.Stop() {
		c.lifted.Store(true)
	}
	if c.outer != nil {
		c.outer.Progressed()
	}
}

func (c *untilResponse) Deadline() (time.Time, bool) {
	outer, ok := c.Context.Deadline()
	if c.lifted.Load() || ok && outer.Before(c.deadline) {
		return outer, ok
	}
	return c.deadline, true
}

func (c *untilResponse) Done() <-chan struct{} { return c.ending.Done() }

func (c *untilResponse) Err() error {
	if context.Cause(c.ending) == context.DeadlineExceeded { //nolint:errorlint // it is the timer's own value
		return context.DeadlineExceeded
	}
	return c.ending.Err()
}

func (c *untilResponse) Value(key any) any {
	if key == (untilResponseKey{}) {
		return c
	}
	return c.Context.Value(key)
}

// AfterFunc lets package context derive from c without a goroutine.
func (c *untilResponse) AfterFunc(f func()) (stop func() bool) { return context.AfterFunc(c.ending, f) }

// firmDeadline returns ctx's deadline, passing over one that may yet be lifted.
func firmDeadline(ctx context.Context) (time.Time, bool) {
	deadline, ok := ctx.Deadline()
	if c, found := ctx.Value(untilResponseKey{}).(*untilResponse); found && deadline.Equal(c.deadline) {
		return firmDeadline(c.Context)
	}
	return deadline, ok
}
