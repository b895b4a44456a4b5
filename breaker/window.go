package breaker

import "time"

// tally counts calls. A call may be both failed and slow.
type tally struct{ calls, failed, slow int }

func (t *tally) add(other tally) {
	t.calls += other.calls
	t.failed += other.failed
	t.slow += other.slow
}

func (t *tally) minus(other tally) tally {
	return tally{t.calls - other.calls, t.failed - other.failed, t.slow - other.slow}
}

func (t *tally) bad() bool { return t.failed|t.slow != 0 }

// timeSlices is how finely a window rolls in time.
const timeSlices = 20

// window is the tally of the last so many calls or of the last so long, whichever
// is more.
type window struct {
	tally
	slices []slice // oldest first
}

type slice struct {
	tally
	began time.Duration
}

// add counts a call. A tally with no calls is news of one that has been counted.
func (w *window) add(p *policy, t tally, now time.Duration) {
	w.tally.add(t)
	if last := len(w.slices) - 1; last >= 0 && (now-w.slices[last].began < p.WindowTime/timeSlices || t.calls == 0) {
		w.slices[last].add(t)
	} else {
		w.slices = append(w.slices, slice{t, now})
	}
	for len(w.slices) > 1 {
		oldest := &w.slices[0]
		if now-oldest.began < p.WindowTime || w.calls-oldest.calls < p.WindowCalls {
			return
		}
		w.tally = w.minus(oldest.tally)
		w.slices = w.slices[1:]
	}
}
