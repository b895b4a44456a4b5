package shed

import (
	"math"
	"runtime/metrics"
	"time"
)

// Signal reports whether something that the process needs is overloaded. One that
// cannot tell returns false. It is called about ten times a second while there is
// traffic, on a request's goroutine, so it must be quick.
type Signal func() bool

const signalInterval = 100 * time.Millisecond

func (s *Shedder) readSignals() {
	now, due := int64(s.now()), s.nextSignals.Load()
	if now < due && due-now <= int64(signalInterval) || !s.nextSignals.CompareAndSwap(due, now+int64(signalInterval)) {
		return
	}
	overloaded := false
	for _, signal := range s.config.Signals {
		overloaded = signal() || overloaded
	}
	s.core.Report(s.lock(), overloaded)
	s.unlock()
}

// HeapNearLimit signals while the live heap is above a share, such as 0.85, of
// GOMEMLIMIT. Without that limit it never does.
func HeapNearLimit(share float64) Signal {
	return func() bool {
		samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/gomemlimit:bytes"}}
		metrics.Read(samples)
		live, limit := samples[0].Value.Uint64(), samples[1].Value.Uint64()
		return limit < math.MaxInt64 && float64(live) > share*float64(limit)
	}
}
