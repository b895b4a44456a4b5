package shed

import (
	"sync/atomic"
	"time"
)

// maxUptime is more than a process runs for, and less than the time moves on going into or out of
// a synctest bubble.
const maxUptime = 10 * 365 * 24 * time.Hour

// clock is the time since a shedder was made. It carries on through such a move, so that users
// can make a shedder outside a bubble and test with it inside.
type clock struct {
	start time.Time
	skew  atomic.Int64
	jumps atomic.Uint32
}

// read returns the time. If steady is false, it has jumped and must be resumed.
func (c *clock) read() (now time.Duration, steady bool) {
	now = time.Since(c.start) + time.Duration(c.skew.Load())
	return now, now > 0 && now < maxUptime
}

// resume makes the clock go on from a time, and returns that.
func (c *clock) resume(from time.Duration) time.Duration {
	from = max(from, time.Hour)
	c.skew.Store(int64(from - time.Since(c.start)))
	c.jumps.Add(1)
	return from
}
