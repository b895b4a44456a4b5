package overload

import (
	"testing"
	"time"
)

// probed returns a core whose probe has been held up for 10 ms twenty times, with so many arrivals each time.
func probed(arrivals int) (c *Core, now time.Duration) {
	c, now = New(1, 0), time.Hour
	for range 20 {
		c.heard(now)
		c.ProbeDue(now, true)
		now += 10 * time.Millisecond
		c.heard(now)
		c.cpu.arrivals = arrivals
		c.cpu.probeBack(now, true)
	}
	c.ProbeDue(now, true)
	return c, now
}

func TestSliceStretchesForOtherWorkButNotForAccepting(t *testing.T) {
	if c, now := probed(150); !c.cpu.open(now + 10*time.Millisecond) {
		t.Error("the gate is shut beside a busy neighbour")
	}
	if c, now := probed(400); c.cpu.open(now) {
		t.Error("the gate is open while connections are piling up")
	}
}

func TestLessQuickWorkWaitsForTheCores(t *testing.T) {
	for _, w := range []struct {
		cost           float64
		arrivals, want int
	}{{0.0002, 5000, 2 * maxForACore}, {0.0002, 1000, maxWaiting}, {0.002, 5000, maxWaiting}} {
		c := New(2, 0)
		for range w.arrivals {
			c.lanes[0].costs.add(time.Hour, w.cost)
		}
		if got := c.capacity(c.lanes[0], &Ticket{}, time.Hour); got != w.want {
			t.Errorf("%d of %d requests of %v s may wait, want %d", got, w.arrivals, w.cost, w.want)
		}
	}
}
