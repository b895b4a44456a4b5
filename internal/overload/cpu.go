package overload

import "time"

const (
	// slice is how long the process serves before it looks for new arrivals. At
	// 5 ms, handlers much shorter than that lost a third of their goodput.
	slice = 2 * time.Millisecond

	// probeGap bounds the cost of probing while nobody waits.
	probeGap = time.Millisecond

	// A silence is a time with no sign of our requests, though they had work.
	// Something else had the CPU: a collection, a background job, a quota.
	minSilence, maxSilence = 5 * time.Millisecond, 50 * time.Millisecond
	silenceMemory          = 500 * time.Millisecond
	maxSlice               = 60 * time.Millisecond

	// acceptCost is the silence that one arrival may explain, as the accepting of its
	// connection. A longer slice for that would leave the process ever further behind.
	acceptCost = 30 * time.Microsecond

	// swamped is more arrivals during one probe than the runtime polls for at a time.
	swamped = 128

	// quickMemory is how long one quick request shows that handlers are not what
	// is hogging the CPU.
	quickMemory = 200 * time.Millisecond
)

// cpuGate is shut while a probe, which wakes by the same path as a new request,
// has been out for longer than a slice. So the process alternates between serving
// and reading arrivals, with no threshold to tune.
type cpuGate struct {
	probing   bool
	sent      time.Duration
	lastTrip  time.Duration
	waking    int // admitted from the room but not yet running
	lastEvent time.Duration
	arrivals  int  // since the probe was sent
	behind    bool // the last probe was swamped

	// The slice stretches with the silences, or other work would starve requests.
	silences   float64 // nanoseconds, as of lastSilent
	lastSilent time.Duration
	quickUntil time.Duration
}

func (g *cpuGate) open(now time.Duration) bool {
	if g.behind {
		return !g.probing
	}
	return !g.probing || now-g.sent <= slice || now-g.sent <= g.slice(now)
}

func (g *cpuGate) slice(now time.Duration) time.Duration {
	return min(slice+time.Duration(decayed(g.silences, now-g.lastSilent, silenceMemory)/2), maxSlice)
}

// chains returns how many waiters may be woken at once, for each core. One chain
// gets only one goroutine's share of the CPU, so it takes several to fill a long
// slice.
func (g *cpuGate) chains(now time.Duration) int { return 1 + int(g.slice(now)/(4*slice)) }

// heard notes a sign of life. spare is true if our handlers cannot fill the cores.
func (g *cpuGate) heard(now time.Duration, spare bool) {
	if gap := now - g.lastEvent; gap > minSilence && (g.probing || g.waking > 0) && (spare || now < g.quickUntil) {
		g.silences = decayed(g.silences, now-g.lastSilent, silenceMemory) + float64(min(gap, maxSilence))
		g.lastSilent = now
	}
	g.lastEvent = now
}

func (g *cpuGate) finished(now, latency time.Duration) {
	if latency < minSilence {
		g.quickUntil = now + quickMemory
	}
}

// sendProbe reports whether a probe is to be sent now.
func (g *cpuGate) sendProbe(now time.Duration, urgent bool) bool {
	if g.probing || !urgent && now-g.sent < probeGap {
		return false
	}
	g.probing, g.sent, g.arrivals = true, now, 0
	return true
}

// probeBack cuts the slice to one request while the process is behind with its sockets.
func (g *cpuGate) probeBack(now time.Duration, overloaded bool) {
	g.probing, g.lastTrip = false, now-g.sent
	g.silences = max(g.silences-float64(g.arrivals)*float64(acceptCost), 0)
	g.behind = overloaded && g.arrivals >= swamped && g.silences < float64(maxSilence)
}

// decayed fades value with the given time constant. The series is cheaper than an
// exponential, and close to it for as long as much is left.
func decayed(value float64, elapsed, memory time.Duration) float64 {
	x := float64(max(elapsed, 0)) * (1 / float64(memory)) // a constant, once inlined
	return value / (1 + x*(1+x*(1.0/2+x/6)))
}
