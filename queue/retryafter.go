package queue

import (
	"net/http"
	"sync"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/queue/backend"
)

// A Retry-After is within these, and is unknownWait while nothing is draining.
const shortestWait, longestWait, unknownWait = time.Second, 5 * time.Minute, 10 * time.Second

func (q *Queue) rejection(a backend.Admission, perSecond float64) *scupper.Rejection {
	rej := &scupper.Rejection{Guard: q.base.Name, Reason: scupper.ReasonQueueFull, Status: http.StatusServiceUnavailable, RetryAfter: unknownWait}
	var ahead float64 // the jobs that must end first
	switch depth := float64(a.Depth); a.Refused {
	case backend.BoundToken:
		return &scupper.Rejection{Guard: q.base.Name, Reason: scupper.ReasonKeyReused, Status: http.StatusUnprocessableEntity}
	case backend.BoundPerTenant: // the first of its jobs is about this far from the front
		rej.Rule, rej.Reason, rej.Status = "tenant", scupper.ReasonTooManyJobs, http.StatusTooManyRequests
		ahead = depth / float64(q.config.MaxPerTenant+1)
	case backend.BoundDepth: // a tenth, or everyone would return to fight for one place
		rej.Rule, ahead = "depth", depth-0.9*float64(q.config.MaxDepth)
	case backend.BoundAge:
		rej.Rule, ahead = "age", depth*(1-0.9*float64(q.config.MaxAge)/float64(a.Oldest))
	default: // only an operator can help
		rej.Rule, rej.RetryAfter = "dead-letters", time.Minute
		return rej
	}
	if perSecond > 0 {
		rej.RetryAfter = max(shortestWait, time.Duration(min(max(ahead, 1)/perSecond, longestWait.Seconds())*float64(time.Second)))
	}
	return rej
}

// drainMemory smooths the drain rate over a few slow jobs.
const drainMemory = 30 * time.Second

// idleGap is a time between submissions that is long enough to skew the drain rate, if
// the workers may have run out of jobs in it.
const idleGap = 5 * time.Second

// drain measures how fast jobs end, across the fleet, from the backend's count of them.
type drain struct {
	mu       sync.Mutex
	finished uint64
	depth    int
	at       time.Time
	jobs     float64 // these two fade together
	seconds  float64
}

func (d *drain) measure(finished uint64, depth int, now time.Time) (perSecond float64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if elapsed := now.Sub(d.at); elapsed >= 100*time.Millisecond {
		idle := elapsed > idleGap && float64(finished-d.finished) >= float64(d.depth)
		if !d.at.IsZero() && finished >= d.finished && !idle {
			kept := max(0, 1-float64(elapsed)/float64(drainMemory))
			d.jobs, d.seconds = d.jobs*kept+float64(finished-d.finished), d.seconds*kept+elapsed.Seconds()
		}
		d.finished, d.at = finished, now
	}
	d.depth = depth
	if d.jobs < 0.1 {
		return 0
	}
	return d.jobs / d.seconds
}
