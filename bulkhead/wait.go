package bulkhead

import (
	"cmp"
	"context"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/stopwatch"
)

const (
	// owedWait is how long a claim that is owed a place waits for it, in a bulkhead with no queue.
	// It is long enough for any work that has stopped to count as stuck.
	owedWait = begunStuckAfter + begunStuckAfter/2

	// minOwedRoom is how many such claims may wait, or MaxConcurrent if that is more.
	minOwedRoom = 128
)

// patience returns how long a claim may wait, if it may at all.
func (b *Bulkhead) patience() time.Duration { return cmp.Or(b.config.MaxWait, owedWait) }

// wait queues a claim until it has a place, is displaced or has waited as long as it may.
func (b *Bulkhead) wait(ctx context.Context, c *claim, priority scupper.Priority) {
	me := b.join(c, priority)
	if me == nil {
		return
	}
	defer stopwatch.Pause(ctx).Resume()
	patience := b.patience()
	c.giveUp = time.Now().Add(patience)
	timeout := time.NewTimer(patience)
	defer timeout.Stop()

	var (
		search  <-chan time.Time
		victim  *watch
		expired bool
	)
	for waiting := true; waiting; {
		if me.owed {
			victim = b.recallFor(c, me, victim)
			search = time.After(searchEvery)
		}
		select {
		case <-search:
		case <-me.decided:
			waiting = false
		case <-ctx.Done():
			waiting = false
		case <-timeout.C:
			waiting, expired = false, true
		}
	}

	b.mu.Lock()
	c.held = me.admitted
	if !c.held {
		b.queue.leave(me, &b.places)
		if expired {
			b.waitedInVain(c)
		}
	}
	b.mu.Unlock()
	if ctx.Err() != nil {
		b.release(c)
	}
}

// join returns the claim's waiter, or nil if it has a place after all or cannot wait.
func (b *Bulkhead) join(c *claim, priority scupper.Priority) *waiter {
	now, p := time.Now(), &b.places
	b.mu.Lock()
	defer b.mu.Unlock()
	b.take(c, false, now)
	if c.held {
		return nil
	}
	p.open(c, now)
	me := &waiter{account: c.account, owed: b.owed(c, now), priority: priority, decided: make(chan struct{})}
	room := b.config.MaxQueue
	if room == 0 && me.owed {
		room = max(p.MaxConcurrent, minOwedRoom)
	}
	if room == 0 || !b.queue.join(me, room, p) {
		p.tidy(&c.account)
		return nil
	}
	b.queue.admit(p, now) // a pass that has just ended may have seen an empty queue
	return me
}
