package queue

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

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

// throttle sets the share of its concurrency and rate that a Run uses. Trouble that one
// tenant accounts for lowers only that tenant's share. It is pure: it takes the time as
// an argument.
type throttle struct {
	effort  float64
	efforts map[string]float64 // of the few tenants whose own is under 1

	// A lone tenant's usual time is kept apart, since it says nothing of anyone else's jobs.
	crowdUsual, loneUsual time.Duration
	lone                  string

	began   time.Time
	jobs    int
	tallies map[string]tally // by tenant
}

// tally is one tenant's jobs in a reading.
type tally struct {
	jobs, failed int
	total        time.Duration // of those that did not fail
}

func (t tally) failing() float64 { return float64(t.failed) / float64(t.jobs) }

func (t tally) mean() time.Duration { return t.total / time.Duration(max(t.jobs-t.failed, 1)) }

func newThrottle(now time.Time) throttle {
	return throttle{effort: 1, efforts: map[string]float64{}, began: now, tallies: map[string]tally{}}
}

// effortFor returns the share that one tenant may use.
func (t *throttle) effortFor(tenant string) float64 {
	return min(t.effort, cmp.Or(t.efforts[tenant], 1))
}

func (t *throttle) add(tenant string, took time.Duration, failed bool, now time.Time) {
	own := t.tallies[tenant]
	own.jobs++
	if failed {
		own.failed++
	} else {
		own.total += took
	}
	t.tallies[tenant] = own
	t.jobs++
	if t.jobs >= readingJobs && now.Sub(t.began) >= readingLength {
		t.read()
		t.began, t.jobs = now, 0
		clear(t.tallies)
	}
}

// read ends a reading, and moves the efforts.
func (t *throttle) read() {
	failing, mean := t.average()
	usual := t.baseline()
	*usual = cmp.Or(*usual, mean)
	culprit, alone, shared := "", false, false
	if struggling(failing, mean, *usual) {
		culprit = t.worst(failing > failingShare)
		delete(t.tallies, culprit)
		restFailing, restMean := t.average()
		shared = struggling(restFailing, restMean, *usual)
		alone = !shared
	}
	if mean > 0 {
		*usual += (mean - *usual) / 16 // so that jobs which are slower for good become usual
	}

	t.effort = nextEffort(t.effort, shared)
	if alone {
		t.efforts[culprit] = cmp.Or(t.efforts[culprit], 1)
	}
	for tenant, effort := range t.efforts {
		t.efforts[tenant] = nextEffort(effort, alone && tenant == culprit)
	}
	maps.DeleteFunc(t.efforts, func(_ string, effort float64) bool { return effort == 1 })
}

func nextEffort(effort float64, struggling bool) float64 {
	if struggling {
		return max(leastEffort, effort/2)
	}
	return min(1, effort+effortStep)
}

func struggling(failing float64, mean, usual time.Duration) bool {
	return failing > failingShare || mean > 2*usual+slowMargin
}

// baseline returns the usual time with which to compare this reading.
func (t *throttle) baseline() *time.Duration {
	if len(t.tallies) > 1 {
		return &t.crowdUsual
	}
	for tenant := range t.tallies {
		if tenant != t.lone {
			t.lone, t.loneUsual = tenant, 0
		}
	}
	return &t.loneUsual
}

// average gives each tenant the same weight, however many jobs it had. The mean is zero
// only if no job succeeded.
func (t *throttle) average() (failing float64, mean time.Duration) {
	var timed time.Duration
	for _, own := range t.tallies {
		failing += own.failing()
		if own.failed < own.jobs {
			mean += max(own.mean(), 1)
			timed++
		}
	}
	return failing / float64(max(len(t.tallies), 1)), mean / max(timed, 1)
}

// worst returns the tenant that fails most, or else the slowest.
func (t *throttle) worst(byFailures bool) string {
	return slices.MaxFunc(slices.Collect(maps.Keys(t.tallies)), func(a, b string) int {
		if byFailures {
			return cmp.Compare(t.tallies[a].failing(), t.tallies[b].failing())
		}
		return cmp.Compare(t.tallies[a].mean(), t.tallies[b].mean())
	})
}
