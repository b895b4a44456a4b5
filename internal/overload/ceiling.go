package overload

import "time"

// ceiling caps all requests in flight: at a fixed number, and lower while an
// outside signal reports overload.
type ceiling struct {
	fixed      int // zero for none
	lowered    int // zero for none
	lastReport time.Duration
	peak       int // the most in flight since the last report
}

func (c *ceiling) allows(inFlight int) bool {
	return (c.fixed == 0 || inFlight < c.fixed) && (c.lowered == 0 || inFlight < c.lowered)
}

// report cuts by a quarter on overload and otherwise grows by half, until
// the cap is no longer near what is in flight. It never goes below one.
func (c *ceiling) report(now time.Duration, overloaded bool, inFlight int) {
	if now-c.lastReport > time.Second { // it was lowered before a lull
		c.lowered = 0
	}
	c.lastReport = now
	switch {
	case overloaded && c.lowered > 0:
		c.lowered = max(1, min(c.lowered, c.peak)*3/4)
	case overloaded:
		c.lowered = max(1, c.peak*3/4)
	case c.lowered > 2*c.peak:
		c.lowered = 0
	case c.lowered > 0:
		c.lowered += 1 + c.lowered/2
	}
	c.peak = inFlight
}
