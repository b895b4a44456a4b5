package breaker

import (
	"sync/atomic"
	"time"
)

const (
	// coarseTick is the clock's error under heavy traffic.
	coarseTick = 2 * time.Millisecond

	// busyReads in one tick cost more than the timer that would save them.
	busyReads = 256
)

// clock tells the time since a breaker was made. Reading the system's clock twice
// is most of the cost of a call, so while calls are very frequent a timer reads it
// for them.
type clock struct {
	start  time.Time
	cached atomic.Int64 // zero while the timer is off
	wanted atomic.Bool  // cached has been read since the last tick

	reads, since atomic.Int64 // while the timer is off
}

func (c *clock) exact() time.Duration { return time.Since(c.start) }

func (c *clock) coarse() time.Duration {
	now := c.cached.Load()
	if now == 0 {
		return c.uncached()
	}
	if !c.wanted.Load() {
		c.wanted.Store(true)
	}
	return time.Duration(now)
}

func (c *clock) uncached() time.Duration {
	now := c.exact()
	if c.reads.Add(1)%busyReads == 0 && now-time.Duration(c.since.Swap(int64(now))) < coarseTick && c.cached.CompareAndSwap(0, int64(now)) {
		time.AfterFunc(coarseTick, c.tick)
	}
	return now
}

func (c *clock) tick() {
	if !c.wanted.Swap(false) {
		c.cached.Store(0)
		return
	}
	c.cached.Store(int64(c.exact()))
	time.AfterFunc(coarseTick, c.tick)
}
