package queue

import (
	"maps"
	"slices"
	"time"

	"github.com/scupper-go/scupper/internal/guard"
)

// tend renews the leases, and after a failure tries again soon.
func (w *workers) tend() {
	usual := w.config.LeaseTTL / renewals
	for wait := usual; guard.Sleep(w.alive, wait) == nil; {
		if wait = usual; w.renew() != nil {
			wait = min(usual, pollInterval)
		}
	}
}

// renew extends the leases, and cancels the attempts that have lost theirs.
func (w *workers) renew() error {
	// A job that lost its lease may have come back to this Run, and Extend names only
	// the ID of what is lost.
	latest := map[string]*attempt{}
	for _, a := range w.attempts() {
		if older := latest[a.job.ID]; older != nil {
			if older.job.Delivery > a.job.Delivery {
				older, a = a, older
			}
			older.cancel(errLeaseLost)
		}
		latest[a.job.ID] = a
	}
	for page := range slices.Chunk(slices.Collect(maps.Values(latest)), maxBatch) {
		jobs := make([]Job, len(page))
		for i, a := range page {
			jobs[i] = a.job
		}
		lost, err := w.config.Backend.Extend(w.alive, jobs)
		if w.note(err); err != nil {
			return err
		}
		for _, a := range page {
			if slices.Contains(lost, a.job.ID) {
				a.cancel(errLeaseLost)
			}
		}
	}
	return nil
}

// leaseClock keeps an outage from counting against leases, which nobody could renew
// during it. It is pure: it takes the time as an argument.
type leaseClock struct {
	failingSince time.Time // zero while the backend works
	outage       time.Duration
	until        time.Time // when live workers have had time to renew
}

// note records a call to the backend. Workers get grace to renew after an outage.
func (c *leaseClock) note(failed bool, now time.Time, grace time.Duration) {
	switch failing := !c.failingSince.IsZero(); {
	case failed && !failing:
		c.failingSince = now
	case !failed && failing:
		*c = leaseClock{outage: c.excused(now), until: now.Add(grace)}
	}
}

// excused returns how much longer than usual a lease lasts now.
func (c *leaseClock) excused(now time.Time) (d time.Duration) {
	if now.Before(c.until) {
		d = c.outage
	}
	if !c.failingSince.IsZero() {
		d = max(d, now.Sub(c.failingSince)) // not the sum, which a flapping backend would grow for good
	}
	return d
}
