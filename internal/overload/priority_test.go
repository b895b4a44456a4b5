package overload_test

import (
	"testing"
	"time"
)

// A service behind others sees one client, and a flood that stops when those in front begin to shed it.
func TestCriticalRequestsOutlastABriefFlood(t *testing.T) {
	for name, w := range map[string]struct {
		regulars       uint64
		from, patience time.Duration
	}{
		"of a regular, which times out":   {1, 2 * sec, 500 * ms},
		"of a stranger, as windows begin": {0, 500 * ms, sec},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(8) {
				s := newServer(seed, 2, true)
				s.know(w.regulars)
				h := s.pool(pool{slots: 8})(always(40 * ms))
				critical := s.send(traffic{rate: 100, priority: 2, until: w.from + 2*sec, patience: sec, deadline: true, handler: h})
				s.send(traffic{rate: 900, from: w.from, until: w.from + 300*ms, patience: w.patience, deadline: true, handler: h})
				s.runUntil(w.from + 3*sec)
				atMost(t, "percent refused", critical.requests.refused(), 0)
			}
		})
	}
}
