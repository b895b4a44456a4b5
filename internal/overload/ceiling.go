package overload

// ceiling caps all requests in flight: at a fixed number, and lower while an
// outside signal reports overload.
type ceiling struct {
	fixed   int // zero for none
	lowered int // zero for none
	peak    int // the most in flight since the last report
}

func (c *ceiling) allows(inFlight int) bool {
	return (c.fixed == 0 || inFlight < c.fixed) && (c.lowered == 0 || inFlight < c.lowered)
}

// report cuts by a quarter on overload and otherwise grows by an eighth, until
// the cap is no longer near what is in flight. It never goes below one.
func (c *ceiling) report(overloaded bool, inFlight int) {
	switch {
	case overloaded && c.lowered > 0:
		c.lowered = max(1, min(c.lowered, c.peak)*3/4)
	case overloaded:
		c.lowered = max(1, c.peak*3/4)
	case c.lowered > 2*c.peak:
		c.lowered = 0
	case c.lowered > 0:
		c.lowered += 1 + c.lowered/8
	}
	c.peak = inFlight
}
