package overload

import (
	"cmp"
	"time"
)

const (
	// ceilingWait is the longest wait for a place under the ceiling.
	ceilingWait = 250 * time.Millisecond

	// greed is how many places a client may hold for each that it leaves free. One client so gets four fifths.
	greed = 4
)

// ceiling caps all requests in flight: at a fixed number, and lower while an
// outside signal reports overload.
type ceiling struct {
	fixed      int // zero for none
	lowered    int // zero for none
	inFlight   int
	lastReport time.Duration
	peak       int // the most in flight since the last report
	signalled  bool

	held   map[uint64]int // the places of each client that has any
	first  uint64         // the first client to ask
	shared bool           // another has asked too
}

// on reports whether every request has to be counted.
func (c *ceiling) on() bool { return c.fixed > 0 || c.signalled }

// meet notes who is asking. No places are kept for others while there are none, as behind a proxy.
func (c *ceiling) meet(t *Ticket) {
	c.first = cmp.Or(c.first, t.Client)
	c.shared = c.shared || t.Client != c.first
}

func (c *ceiling) full() bool { return !c.fits(c.inFlight) }

// allows reports whether there is a place that a ticket's client may take.
func (c *ceiling) allows(t *Ticket) bool {
	if !c.shared {
		return !c.full()
	}
	return c.fits(c.inFlight + (c.held[t.Client]+greed-1)/greed)
}

// crowded reports whether so many are past the ceiling that some would not have got in by waiting.
func (c *ceiling) crowded() bool { return !c.fits(max(c.inFlight-16, 0)) }

func (c *ceiling) fits(inFlight int) bool {
	return (c.fixed == 0 || inFlight < c.fixed) && (c.lowered == 0 || inFlight < c.lowered)
}

func (c *ceiling) enter(t *Ticket) {
	t.capped = true
	c.inFlight++
	c.peak = max(c.peak, c.inFlight)
	if c.on() {
		c.held[t.Client]++
	}
}

func (c *ceiling) leave(t *Ticket) {
	if !t.capped {
		return
	}
	t.capped = false
	c.inFlight--
	if c.held[t.Client] > 1 {
		c.held[t.Client]--
	} else {
		delete(c.held, t.Client)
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
