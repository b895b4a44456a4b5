package bulkhead

import (
	"context"
	"errors"
	"fmt"
)

// errTimedOut ends the context of a write that is timed out. It is no rejection, because the write may
// have been made.
var errTimedOut = fmt.Errorf("bulkhead: the work was overdue, and others needed its place: %w", context.DeadlineExceeded)

// timeoutContext is a watch's context that tells of a timeout as of a deadline, so that it is not
// taken for a client that has gone.
type timeoutContext struct{ context.Context }

func (c timeoutContext) Err() error {
	if errors.Is(context.Cause(c.Context), errTimedOut) {
		return context.DeadlineExceeded
	}
	return c.Context.Err()
}

// allowTimeout lets a write be timed out, and returns the context for it. Ctx is the watch's.
func (w *watch) allowTimeout(ctx context.Context) context.Context {
	if w.safe {
		return ctx
	}
	w.mayTimeOut = true
	return timeoutContext{ctx}
}

// unanswered reports whether the work was timed out and began no response. The watch must have settled.
func (w *watch) unanswered() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.timedOut && !w.begun
}
