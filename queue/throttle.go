package queue

import "time"

const (
	// A reading takes this long and this many jobs, at least.
	readingLength, readingJobs = time.Second, 4

	// Workers back off when more than failingShare of jobs fail, or when jobs take
	// twice as long as usual plus slowMargin.
	failingShare = 0.25
	slowMargin   = 20 * time.Millisecond

	// They halve their effort, down to leastEffort, and regain effortStep a reading.
	leastEffort, effortStep = 1.0 / 16, 0.1
)

// throttle sets the share of its concurrency and rate that a Run uses. It is pure: it
// takes the time as an argument.
type throttle struct {
	effort float64
	usual  time.Duration

	began        time.Time
	jobs, failed int
	total        time.Duration // of those that did not fail
}

func (t *throttle) add(took time.Duration, failed bool, now time.Time) {
	if t.jobs++; failed {
		t.failed++
	} else {
		t.total += took
	}
	if t.jobs < readingJobs || now.Sub(t.began) < readingLength {
		return
	}
	struggling := float64(t.failed) > failingShare*float64(t.jobs)
	if succeeded := t.jobs - t.failed; succeeded > 0 {
		mean := t.total / time.Duration(succeeded)
		if t.usual == 0 {
			t.usual = max(mean, 1)
		}
		struggling = struggling || mean > 2*t.usual+slowMargin
		t.usual += (mean - t.usual) / 16 // so that jobs which are slower for good become usual
	}
	if struggling {
		t.effort = max(leastEffort, t.effort/2)
	} else {
		t.effort = min(1, t.effort+effortStep)
	}
	t.began, t.jobs, t.failed, t.total = now, 0, 0, 0
}
