package guard

import (
	"sync/atomic"

	"github.com/scupper-go/scupper"
)

const stripes = 16

// Counts tallies decisions. It is striped, so that cores counting at once need
// not fight over a cache line.
type Counts [stripes]struct {
	byKind [scupper.EventShadowRefused + 1]atomic.Uint64
	_      [96]byte
}

// Add counts a decision. Callers that run at once should pass different stripes.
func (c *Counts) Add(stripe uint32, kind scupper.EventKind) { c[stripe%stripes].byKind[kind].Add(1) }

// Totals returns the number of decisions of each kind.
func (c *Counts) Totals() (admitted, refused, shadowRefused uint64) {
	for i := range c {
		admitted += c[i].byKind[scupper.EventAdmitted].Load()
		refused += c[i].byKind[scupper.EventRefused].Load()
		shadowRefused += c[i].byKind[scupper.EventShadowRefused].Load()
	}
	return admitted, refused, shadowRefused
}

// Tally is the number of decisions of each kind, for a guard that counts under its own lock.
type Tally [scupper.EventShadowRefused + 1]uint64

// Merge adds another tally to t.
func (t *Tally) Merge(other Tally) {
	for kind, n := range other {
		t[kind] += n
	}
}

// Totals returns the number of decisions of each kind.
func (t *Tally) Totals() (admitted, refused, shadowRefused uint64) {
	return t[scupper.EventAdmitted], t[scupper.EventRefused], t[scupper.EventShadowRefused]
}
