package shed

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/scupper-go/scupper"
)

// count is a thing that is counted.
type count uint8

const (
	admitted count = iota
	refused
	shadowRefused
	recalled
	served
	failed // or late
	countKinds
)

func countOf(kind scupper.EventKind) count {
	switch kind {
	case scupper.EventRefused:
		return refused
	case scupper.EventShadowRefused:
		return shadowRefused
	default:
		return admitted
	}
}

type counts [countKinds]uint64

// tally counts in all, and by the second. It is striped, so that cores counting at once
// need not fight over a cache line.
type tally struct {
	stripes [16]struct {
		counts [countKinds]atomic.Uint64
		_      [80]byte
	}
	ends atomic.Int64 // the current second

	mu           sync.Mutex
	before, last counts // the totals when the current second began, and the counts of the one before it
}

func (t *tally) add(now time.Duration, stripe uint32, what count) {
	if int64(now) >= t.ends.Load() {
		t.read(now)
	}
	t.stripes[stripe%uint32(len(t.stripes))].counts[what].Add(1)
}

// read returns the totals, and the counts of the last whole second.
func (t *tally) read(now time.Duration) (totals, last counts) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range t.stripes {
		for what := range totals {
			totals[what] += t.stripes[i].counts[what].Load()
		}
	}
	if ends := time.Duration(t.ends.Load()); now >= ends {
		for what := range totals {
			t.last[what] = totals[what] - t.before[what]
		}
		if now >= ends+time.Second {
			t.last = counts{}
		}
		t.before = totals
		t.ends.Store(int64(now.Truncate(time.Second) + time.Second))
	}
	return totals, t.last
}
