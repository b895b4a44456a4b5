package overload

import "time"

const (
	// minWindow is the most that a route may have in flight before it has shown any need,
	// or the number of cores if that is more. It is also the smallest of usual pools.
	minWindow = 4

	// surgeSlot is the time over which arrivals are counted.
	surgeSlot = 25 * time.Millisecond

	// habitMemory is how long a route keeps an allowance that it is not using.
	habitMemory = time.Minute
)

// habit is what a route has lately needed. A surge is twice the requests in flight and
// twice the arrivals; without the arrivals, it is only a dependency that has slowed.
type habit struct {
	inFlight, arrivals peak
	shift, slot        time.Duration
	arrived            int // in this slot
}

// peak leaves out the current second, which may hold the start of the surge.
type peak struct {
	earlier float64
	current int
}

func (p *peak) shift(elapsed time.Duration) {
	p.earlier, p.current = max(decayed(p.earlier, elapsed, habitMemory), float64(p.current)), 0
}

func (p *peak) doubled(n, least int) bool {
	p.current = max(p.current, n)
	return n >= max(least, int(2*p.earlier))
}

// adopt takes the present needs for usual.
func (h *habit) adopt() {
	h.inFlight.shift(0)
	h.arrivals.shift(0)
}

// surges notes an arrival.
func (h *habit) surges(now time.Duration, inFlight, procs int) bool {
	if now-h.slot >= surgeSlot {
		h.slot, h.arrived = now, 0
		if elapsed := now - h.shift; elapsed >= time.Second {
			h.inFlight.shift(elapsed)
			h.arrivals.shift(elapsed)
			h.shift = now
		}
	}
	h.arrived++
	crowded, hasty := h.inFlight.doubled(inFlight, max(minWindow, procs)), h.arrivals.doubled(h.arrived, minWindow)
	return crowded && hasty
}
