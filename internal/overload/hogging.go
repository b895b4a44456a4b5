package overload

import "time"

const (
	// preempted is a probe's trip that shows that every core ran something until the runtime took it back.
	preempted = 8 * time.Millisecond

	// hogGap is the time with no such trip that ends a run of them.
	hogGap = 25 * time.Millisecond
)

// hogging is what the probe shows of long-running work on the cores.
type hogging struct {
	hoggedSince, lastLongTrip, lastBack time.Duration
	hoggedTime, watchedTime             float64 // in calm times
}

// hogged returns for how long the cores have been hogged. That counts for less in a process where it is usual.
func (g *cpuGate) hogged(now time.Duration) time.Duration {
	since := g.hoggedSince
	if trip := g.trip(now); now-g.lastLongTrip > hogGap+trip {
		if trip < preempted {
			return 0
		}
		since = now - trip
	}
	free := max(1-g.hoggedTime/max(g.watchedTime, 1), 0)
	return time.Duration(float64(now-since) * free * free * free)
}

// couldBeRunning reports whether the probe's trip is as long as it would be if so many requests
// were taking turns on each core. If not, they are asleep, and something else is hogging the cores.
func (g *cpuGate) couldBeRunning(now time.Duration, perCore float64) bool {
	return max(g.lastTrip, g.trip(now)).Seconds() > preempted.Seconds()/2*min(perCore, 12)
}

// noteTrip takes the trip that has just ended.
func (g *cpuGate) noteTrip(now time.Duration, calm bool) {
	hogged := time.Duration(0)
	if g.lastTrip >= preempted {
		if now-g.lastTrip-g.lastLongTrip > hogGap {
			g.hoggedSince = now - g.lastTrip
		}
		hogged, g.lastLongTrip = now-max(g.lastLongTrip, g.hoggedSince), now
	}
	if calm {
		fade := decayed(1, now-g.lastBack, calmMemory)
		g.hoggedTime = g.hoggedTime*fade + min(hogged, MaxWait).Seconds()
		g.watchedTime = g.watchedTime*fade + min(now-g.lastBack, MaxWait).Seconds()
	}
	g.lastBack = now
}
