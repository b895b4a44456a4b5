package shed

import (
	"sync/atomic"
	"time"

	"github.com/scupper-go/scupper/internal/clock"
)

// maxUptime is more than a process runs for, and less than the time moves on going into or out of
// a synctest bubble.
const maxUptime = 10 * 365 * 24 * time.Hour

// uptime is the time since a shedder was made. It carries on through such a move, so that users
// can make a shedder outside a bubble and test with it inside.
type uptime struct {
	start time.Duration // on the shared clock
	skew  atomic.Int64
	jumps atomic.Uint32
}

// at converts a reading of the shared clock. If steady is false, it has jumped and must be resumed.
func (c *uptime) at(reading time.Duration) (now time.Duration, steady bool) {
	now = reading - c.start + time.Duration(c.skew.Load())
	return now, now > 0 && now < maxUptime
}

// resume makes the clock go on from a time, and returns that.
func (c *uptime) resume(from time.Duration) time.Duration {
	from = max(from, time.Hour)
	c.skew.Store(int64(from - (clock.Now() - c.start)))
	c.jumps.Add(1)
	return from
}
