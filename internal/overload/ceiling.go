package overload

import "time"

// ceilingWait is the longest wait for a place under the ceiling.
const ceilingWait = 250 * time.Millisecond

// ceiling caps all requests in flight: at a fixed number, and lower while an
// outside signal reports overload.
type ceiling struct {
	fixed      int // zero for none
	lowered    int // zero for none
	inFlight   int
	lastReport time.Duration
	peak       int // the most in flight since the last report
	signalled  bool
}

// on reports whether every request has to be counted.
func (c *ceiling) on() bool { return c.fixed > 0 || c.signalled }

func (c *ceiling) allows() bool { return c.fits(c.inFlight) }

// crowded reports whether so many are past the ceiling that some would not have got in by waiting.
func (c *ceiling) crowded() bool { return !c.fits(max(c.inFlight-16, 0)) }

func (c *ceiling) fits(inFlight int) bool {
	return (c.fixed == 0 || inFlight < c.fixed) && (c.lowered == 0 || inFlight < c.lowered)
}

func (c *ceiling) enter(t *Ticket) {
	t.capped = true
	c.inFlight++
	c.peak = max(c.peak, c.inFlight)
}

func (c *ceiling) leave(t *Ticket) {
	if t.capped {
		t.capped = false
		c.inFlight--
	}
}

// report cuts by a quarter on overload and otherwise grows by half, until
// the cap is no longer near what is in flight. It never goes below one.
func (c *ceiling) report(now time.Duration, overloaded bool) {
	if now-c.lastReport > time.Second { // it was lowered before a lull
		c.lowered = 0
	}
	c.lastReport, c.signalled = now, true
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
	c.peak = c.inFlight
}
