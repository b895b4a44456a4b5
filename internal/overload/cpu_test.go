package overload

import (
	"testing"
	"time"
)

// silentRound is a probe that is out for 10 ms with no sign of life, and then so many arrivals.
func silentRound(g *cpuGate, now time.Duration, arrivals int) time.Duration {
	g.heard(now, true)
	g.sendProbe(now, true)
	now += 10 * ms
	g.heard(now, true)
	g.arrivals = arrivals
	g.probeBack(now, true)
	return now
}

func TestSliceStretchesForOtherWorkButNotForAccepting(t *testing.T) {
	var neighbour, accepting cpuGate
	now := epoch
	for range 20 {
		silentRound(&neighbour, now, 150)
		now = silentRound(&accepting, now, 400)
	}
	neighbour.sendProbe(now, true)
	accepting.sendProbe(now, true)
	if !neighbour.open(now + 10*ms) {
		t.Error("the gate is shut beside a busy neighbour")
	}
	if accepting.open(now) {
		t.Error("the gate is open while connections are piling up")
	}
}
