package shed

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/record"
)

// untilResponse is a context whose timeout is lifted when the response starts, as Envoy's
// per-try timeout is. Its Deadline is the parent's, because others rely on one that is reported:
// package context, for one, sets no timer for a child with a later deadline.
type untilResponse struct {
	context.Context // the parent

	ending  context.Context
	end     context.CancelCauseFunc
	timer   *time.Timer
	expires time.Time
	lifted  atomic.Bool

	record *scupper.Record
	outer  record.Watcher
}

// withTimeoutUntilResponse is [context.WithTimeout] for the time before rec has a status.
func withTimeoutUntilResponse(parent context.Context, timeout time.Duration, rec *scupper.Record) (context.Context, context.CancelFunc) {
	c := &untilResponse{Context: parent, record: rec, expires: time.Now().Add(timeout)}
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
	if c.record.Status() != 0 {
		c.timer.Stop()
		c.lifted.Store(true)
	}
	if c.outer != nil {
		c.outer.Progressed()
	}
}

// Expires implements [guard.Provisional].
func (c *untilResponse) Expires() (time.Time, bool) { return c.expires, !c.lifted.Load() }

func (c *untilResponse) Value(key any) any {
	if key == (guard.ProvisionalKey{}) {
		return c
	}
	return c.Context.Value(key)
}

func (c *untilResponse) Done() <-chan struct{} { return c.ending.Done() }

func (c *untilResponse) Err() error {
	if context.Cause(c.ending) == context.DeadlineExceeded { //nolint:errorlint // it is the timer's own value
		return context.DeadlineExceeded
	}
	return c.ending.Err()
}

// AfterFunc lets package context derive from c without a goroutine.
func (c *untilResponse) AfterFunc(f func()) (stop func() bool) { return context.AfterFunc(c.ending, f) }
