package overload

import (
	"math"
	"sync/atomic"
	"time"
)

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

	// lightSlice is the slice for cheap requests, which barely add to the queue.
	lightSlice = 50 * time.Millisecond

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
	// The calm path uses these, without the lock.
	sent  atomic.Int64
	shuts atomic.Int64 // when the probe will have been out for a slice; never while none is out

	lastTrip  time.Duration
	waking    int // admitted from the room but not yet running
	lastEvent time.Duration
	arrivals  int  // since the probe was sent
	behind    bool // the last probe was swamped

	hogging

	// The slice stretches with the silences, or other work would starve requests.
	silences   float64 // nanoseconds, as of lastSilent
	lastSilent time.Duration
	quickUntil time.Duration
}

func (g *cpuGate) open(now time.Duration) bool {
	if g.behind {
		return !g.probing()
	}
	trip := g.trip(now)
	return trip <= slice || trip <= g.slice(now)
}

// never is when the gate shuts while no probe is out.
const never = math.MaxInt64

func (g *cpuGate) probing() bool { return g.shuts.Load() != never }

// trip returns how long the probe has been out, or zero.
func (g *cpuGate) trip(now time.Duration) time.Duration {
	if shuts := g.shuts.Load(); shuts != never {
		return now + slice - time.Duration(shuts)
	}
	return 0
}

func (g *cpuGate) slice(now time.Duration) time.Duration {
	return min(slice+time.Duration(decayed(g.silences, now-g.lastSilent, silenceMemory)/2), maxSlice)
}

// chains returns how many waiters may be woken at once, for each core. One chain
// gets only one goroutine's share of the CPU, so it takes several to fill a long
// slice, and twice as many to catch up with arrivals when none is being refused.
func (g *cpuGate) chains(now time.Duration, overloaded bool) int {
	more := int(g.slice(now) / (4 * slice))
	if overloaded {
		return 1 + more
	}
	return 1 + 2*more
}

// heard notes a sign of life. spare is true if our handlers cannot fill the cores.
func (g *cpuGate) heard(now time.Duration, spare bool) {
	if gap := now - max(g.lastEvent, time.Duration(g.sent.Load())); gap > minSilence && (g.probing() || g.waking > 0) && (spare || now < g.quickUntil) {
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

// ProbeDue reports whether the caller, having admitted a request, is to send a probe now and call
// [Core.ProbeBack] when it returns. Probes are spaced out unless urgent, as when requests wait. It needs no lock.
func (c *Core) ProbeDue(now time.Duration, urgent bool) bool {
	g := &c.cpu
	if !urgent && int64(now)-g.sent.Load() < int64(probeGap) || g.probing() || !g.shuts.CompareAndSwap(never, int64(now+slice)) {
		return false
	}
	g.sent.Store(int64(now))
	return true
}

// probeBack cuts the slice to one request while the process is behind with its sockets.
func (g *cpuGate) probeBack(now time.Duration, overloaded bool) {
	g.lastTrip = g.trip(now)
	g.shuts.Store(never)
	g.silences = max(g.silences-float64(g.arrivals)*float64(acceptCost), 0)
	g.behind = overloaded && g.arrivals >= swamped && g.silences < float64(maxSilence)
	g.arrivals = 0
}
