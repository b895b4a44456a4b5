package overload

import (
	"math"
	"time"
)

const (
	// A cohort is at least this long and this large, unless requests are so rare
	// that it would take more than cohortPatience.
	cohortLength, cohortSize = 40 * time.Millisecond, 16
	cohortPatience           = 500 * time.Millisecond

	// A reading with a standard error above maxError is continued with another
	// cohort, up to maxCohorts of them.
	maxError, maxCohorts = 0.06, 6
)

// reading measures latency under one limit. It follows cohorts of requests from
// admission to the end. Whatever happens to finish in some span of time would
// include the backlog of the limit before, and leave out the slow.
type reading struct {
	cohort   uint32 // tells its requests from earlier ones; never zero
	cohorts  int
	began    time.Duration // when the first of the cohort was admitted
	full     bool
	skipped  int
	admitted int
	pending  int

	count, late                      int
	total, lateTotal, squares, usual float64 // sums, in seconds
	timeouts                         int     // of any gated request: one that leaves a queue shortens it for those behind
	bound                            bool    // the limit made someone wait
}

func (r *reading) restart() { *r = reading{cohort: r.cohort + 1} }

// admit returns the cohort that a request starting now is in, or zero.
func (r *reading) admit(now time.Duration, limit int) uint32 {
	if r.admitted == 0 {
		// After a raise, those who take the new places have not met the new queue.
		if !r.bound && r.skipped < limit {
			r.skipped++
			return 0
		}
		r.began = now
	}
	if age := now - r.began; r.full || r.admitted >= max(cohortSize, limit/2) && age >= cohortLength || age >= cohortPatience {
		r.full = true
		return 0
	}
	r.admitted++
	r.pending++
	return r.cohort
}

// finish notes the end of a request in the cohort. A client that leaves early says
// nothing of the queue.
func (r *reading) finish(latency, usual time.Duration, outcome Outcome) {
	r.pending--
	if outcome == Unmeasured || outcome == abandoned {
		return
	}
	seconds := latency.Seconds()
	r.count++
	r.total += seconds
	r.squares += seconds * seconds
	r.usual += max(usual, time.Microsecond).Seconds()
	if outcome == Late {
		r.late++
		r.lateTotal += seconds
	}
}

// cutOff reports whether the latency is mostly the clients' timeout, and so
// understates the queue by any amount.
func (r *reading) cutOff() bool { return r.late*4 >= r.count && r.lateTotal >= 0.75*r.total }

// done reports whether the reading is complete. Stragglers are not waited for
// beyond patience, nor at all if they are few.
func (r *reading) done(now, patience time.Duration) bool {
	if !r.full || r.pending*32 > r.admitted && now-r.began < patience {
		return false
	}
	r.cohorts++
	if r.count > 0 && (r.cohorts >= maxCohorts || r.cutOff() || r.doubt() <= maxError || now-r.began >= cohortPatience) {
		return true
	}
	r.cohort++
	r.full, r.admitted, r.pending = false, 0, 0
	return false
}

// doubt is the standard error of the mean latency, as a share of it.
func (r *reading) doubt() float64 {
	n := float64(r.count)
	mean := r.total / n
	return math.Sqrt(max(r.squares/n-mean*mean, 0)/n) / (mean + aim.margin.Seconds())
}

// slowness is the mean latency as a multiple of what is usual for the same routes,
// so that a change in the mix of routes does not look like a change in the queue.
func (r *reading) slowness() float64 { return r.total / r.usual }

// usualMean is the usual latency of the requests, in seconds.
func (r *reading) usualMean() float64 { return r.usual / float64(r.count) }
