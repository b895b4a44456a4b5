// Package stripe has a counter that many cores can add to at once.
package stripe

import (
	"sync"
	"sync/atomic"
)

// Count is the number of stripes in a counter.
const Count = 16

// Counter is a sum that is spread over cache lines. The zero value is ready.
type Counter [Count]struct {
	n atomic.Int64
	_ [120]byte
}

// At returns one stripe. Callers that run at once should mostly ask for different ones.
func (c *Counter) At(stripe uint32) *atomic.Int64 { return &c[stripe%Count].n }

// Sum adds up the stripes.
func (c *Counter) Sum() (sum int64) {
	for i := range c {
		sum += c[i].n.Load()
	}
	return sum
}

// Take returns the sum, and sets it to zero.
func (c *Counter) Take() (sum int64) {
	for i := range c {
		sum += c[i].n.Swap(0)
	}
	return sum
}

// numbers are what the pool holds, so that refilling it allocates nothing.
var numbers = func() (all [Count]uint32) {
	for i := range all {
		all[i] = uint32(i)
	}
	return all
}()

var (
	made   atomic.Uint32
	locals = sync.Pool{New: func() any { return &numbers[made.Add(1)%Count] }}
)

// Local returns a stripe that seldom changes on one core, for a caller that has none of its own.
func Local() uint32 {
	local := locals.Get().(*uint32)
	locals.Put(local)
	return *local
}
