package bulkhead

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/scupper-go/scupper"
)

const (
	// stuckAfter is how long a hog's work must have gone nowhere, to be recalled. It is longer than
	// a round trip on most networks, and short enough for a newcomer to wait out.
	stuckAfter = 250 * time.Millisecond

	// begunStuckAfter replaces it once the response has begun, since streams pause and
	// sockets accept data in bursts.
	begunStuckAfter = time.Second

	// writeStuckAfter is how long a write must have run with no answer, to be timed out.
	writeStuckAfter = time.Second

	// leniency is how many times longer a transfer may stall if its party is no hog.
	leniency = 8

	// progressBytes is the least that counts as progress in a transfer, so that a trickle does not.
	progressBytes = 256
)

// watch follows the progress of a request, and ends it if it is recalled.
type watch struct {
	key string
	account
	gone bool // it has given up its place; guarded by the bulkhead's lock

	cause  *scupper.Rejection
	ctx    context.Context // the work's own, for the event of a recall
	cancel context.CancelCauseFunc
	cut    chan struct{} // closed by a recall
	safe   bool          // the request changes nothing, so it may be ended at any point

	// mayTimeOut is set for a write that runs in this process. A timeout ends only its context, as
	// a client does by hanging up, and whatever it answers stands.
	mayTimeOut bool

	mu       sync.Mutex
	unblock  func() // does what a recall needs beyond cancelling, with mu locked; may be nil
	begun    bool   // the response has begun
	settled  bool   // it can no longer be recalled
	recalled bool
	timedOut bool

	active    time.Time     // when anything last moved
	transfers int           // the reads and writes that are waiting for the client
	since     time.Time     // when stalled was last brought up to date
	stalled   time.Duration // spent in transfers since the last progress
	moved     int           // bytes since the last progress
}

// newWatch returns a watch, and the context that a recall cancels. The caller must cancel it too.
func (b *Bulkhead) newWatch(ctx context.Context, safe bool) (*watch, context.Context) {
	w := &watch{ctx: ctx, cause: new(b.rejection(scupper.ReasonRecalled, ruleShare)), cut: make(chan struct{}), active: time.Now(), safe: safe}
	ctx, w.cancel = context.WithCancelCause(ctx)
	return w, ctx
}

func isSafe(r *http.Request) bool {
	return r.Method == http.MethodGet || r.Method == http.MethodHead || r.Method == ""
}

// overdue returns for how long the work has counted as stuck, which is negative if it does not. A write
// counts only if its party is blocking the bulkhead, and as less overdue than anything else.
func (w *watch) overdue(hog, blocking bool, now time.Time) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	if blocking && w.stuckWrite(now) {
		return 0
	}
	return w.overdueLocked(hog, now)
}

func (w *watch) stuckWrite(now time.Time) bool {
	return w.mayTimeOut && !w.settled && !w.begun && w.transfers == 0 && now.Sub(w.active) >= writeStuckAfter
}

func (w *watch) overdueLocked(hog bool, now time.Time) time.Duration {
	limit := stuckAfter
	if w.begun {
		limit = begunStuckAfter
	}
	if !hog {
		limit *= leniency
	}
	switch {
	case w.settled:
	case w.transfers > 0:
		return w.stalled + now.Sub(w.since) - limit
	case w.safe && hog:
		return now.Sub(w.active) - limit
	}
	return -1
}

// recall marks the work as recalled or timed out, and then interrupt must be called. It reports false
// if the work has just moved on.
func (w *watch) recall(now time.Time) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.recalled, w.timedOut = w.overdueLocked(true, now) >= 0, w.stuckWrite(now)
	return w.recalled || w.timedOut
}

// interrupt makes recalled work return.
func (w *watch) interrupt() {
	if w.timedOut {
		w.cancel(errTimedOut)
		return
	}
	w.cancel(w.cause)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.unblock != nil {
		w.unblock()
	}
	close(w.cut)
}

// settle ends the time in which the work can be recalled. If it has been, settle waits for the
// interruption to be over, and reports false.
func (w *watch) settle() bool {
	w.mu.Lock()
	w.settled = true
	recalled := w.recalled
	w.mu.Unlock()
	if recalled {
		<-w.cut
	}
	return !recalled
}

// advance notes that the response has begun or moved on. It reports false if the work has been recalled.
func (w *watch) advance() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.recalled {
		w.begun, w.active = true, time.Now()
	}
	return !w.recalled
}

// transfer runs a read from the client, and fails it if the work is recalled.
func (w *watch) transfer(move func() (int, error)) (int, error) {
	if !w.tally(1, 0) {
		return 0, w.cause
	}
	n, err := move()
	if !w.tally(-1, n) {
		return 0, w.cause
	}
	return n, err
}

// tally notes a transfer's start or end. It reports false if the work has been recalled.
func (w *watch) tally(transfers, moved int) bool {
	now := time.Now()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.recalled {
		return false
	}
	if w.transfers > 0 {
		w.stalled += now.Sub(w.since)
	}
	w.since, w.active = now, now
	w.transfers += transfers
	w.moved += moved
	if w.moved >= progressBytes {
		w.stalled, w.moved = 0, 0
	}
	return true
}
