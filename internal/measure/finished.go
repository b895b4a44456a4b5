package measure

import (
	"math"
	"sync/atomic"

	"github.com/scupper-go/scupper/internal/stripe"
)

// finished counts the requests of one label set. Each stripe is made when it is first used.
type finished [stripe.Count]atomic.Pointer[cell]

type cell struct {
	byBucket []atomic.Uint64 // the last is for those slower than every bound
	seconds  atomic.Uint64   // the bits of a float64
	untimed  atomic.Uint64   // refusals and streams
	good     atomic.Uint64
}

func (f *finished) at(index uint32, bounds []float64) *cell {
	slot := &f[index%stripe.Count]
	if slot.Load() == nil {
		slot.CompareAndSwap(nil, &cell{byBucket: make([]atomic.Uint64, len(bounds)+1)})
	}
	return slot.Load()
}

func (c *cell) observe(seconds float64, bounds []float64) {
	bucket := 0
	for bucket < len(bounds) && seconds > bounds[bucket] {
		bucket++
	}
	c.byBucket[bucket].Add(1)
	for added := false; !added; {
		was := c.seconds.Load()
		added = c.seconds.CompareAndSwap(was, math.Float64bits(math.Float64frombits(was)+seconds))
	}
}

// Totals is the sum of some cells.
type Totals struct {
	ByBucket []uint64
	Seconds  float64
	Timed    uint64

	untimed, good uint64
}

func newTotals(bounds []float64) *Totals { return &Totals{ByBucket: make([]uint64, len(bounds)+1)} }

func (t *Totals) add(f *finished) *Totals {
	for i := range f {
		c := f[i].Load()
		if c == nil {
			continue
		}
		t.good += c.good.Load()
		t.untimed += c.untimed.Load()
		t.Seconds += math.Float64frombits(c.seconds.Load())
		for bucket := range c.byBucket {
			n := c.byBucket[bucket].Load()
			t.ByBucket[bucket] += n
			t.Timed += n
		}
	}
	return t
}
