// Package stopwatch times a request's work, leaving out its waits in the guards' own queues.
package stopwatch

import (
	"context"
	"sync"
	"time"
)

// Watch is a context that times the work done in it. It is safe for concurrent use.
type Watch struct {
	context.Context
	outer *Watch

	mu      sync.Mutex
	pauses  int           // those in progress
	resumed time.Time     // when it last began to run
	before  time.Duration // how long it had run by then
}

type key struct{}

// Start returns a running watch that derives from ctx.
func Start(ctx context.Context) *Watch {
	return &Watch{Context: ctx, outer: find(ctx), resumed: time.Now()}
}

func find(ctx context.Context) *Watch {
	w, _ := ctx.Value(key{}).(*Watch)
	return w
}

// Value implements [context.Context].
func (w *Watch) Value(k any) any {
	if k == (key{}) {
		return w
	}
	return w.Context.Value(k)
}

// Elapsed returns how long the watch has run.
func (w *Watch) Elapsed() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.elapsed()
}

func (w *Watch) elapsed() time.Duration {
	if w.pauses > 0 {
		return w.before
	}
	return w.before + time.Since(w.resumed)
}

// Pause stops the watches in ctx until Resume is called on the result, which may be nil.
// A guard that is about to queue calls it as in: defer stopwatch.Pause(ctx).Resume().
func Pause(ctx context.Context) *Watch {
	w := find(ctx)
	w.addPauses(1)
	return w
}

// Resume ends a [Pause].
func (w *Watch) Resume() { w.addPauses(-1) }

func (w *Watch) addPauses(n int) {
	for ; w != nil; w = w.outer {
		w.mu.Lock()
		w.before, w.resumed = w.elapsed(), time.Now()
		w.pauses += n
		w.mu.Unlock()
	}
}
