package queue

import "time"

const (
	// maxLimits bounds the tenants that a Run pauses, and those that one fetch limits.
	maxLimits = 256

	// A refused job gives its part of the Rate back while at most fewPaused tenants are
	// paused. More suggest an outage, through which the Rate must hold.
	fewPaused = 16
)

// tenant is what a Run knows of one tenant.
type tenant struct {
	running   int
	busySince time.Time // when running last rose from zero
	stuck     int       // goroutines still in jobs that were given up on
	notBefore time.Time // when its next job may start
}

// tenantNamed returns a tenant's entry, which the next plan deletes if it holds nothing.
// The caller holds w.mu.
func (w *workers) tenantNamed(name string) *tenant {
	if w.tenants[name] == nil {
		w.tenants[name] = &tenant{}
	}
	return w.tenants[name]
}

// occupy gives an attempt its place.
func (w *workers) occupy(a *attempt) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.running[a] = struct{}{}
	if w.isSuspect(a.job) {
		w.suspect = a
	}
	t := w.tenantNamed(a.tenant)
	if t.running == 0 {
		t.busySince = a.began
	}
	t.running++
	if w.pacer != nil && w.throttled(a.tenant) {
		gap := min(1/(w.throttle.effortFor(a.tenant)*w.config.Rate), longestTime.Seconds())
		t.delay(a.began.Add(time.Duration(gap * float64(time.Second))))
	}
}

// vacate undoes occupy.
func (w *workers) vacate(a *attempt) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.running, a)
	w.tenants[a.tenant].running--
	if w.suspect == a {
		w.suspect = nil
	}
}

func (w *workers) countStuck(a *attempt, n int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tenantNamed(a.tenant).stuck += n
}

// throttled reports whether a tenant has less effort than the others. The caller holds w.mu.
func (w *workers) throttled(name string) bool { return w.throttle.effortFor(name) < w.throttle.effort }

// pause stops the tenant of a job that was refused. The caller holds w.mu.
func (w *workers) pause(a *attempt, until time.Time) {
	paused := 0
	for _, t := range w.tenants {
		if t.notBefore.After(a.began) {
			paused++
		}
	}
	if paused < maxLimits {
		w.tenants[a.tenant].delay(until)
	}
	if w.pacer != nil && paused < fewPaused {
		w.pacer.ReserveN(time.Now(), -1)
	}
}

func (t *tenant) delay(until time.Time) {
	if until.After(t.notBefore) {
		t.notBefore = until
	}
}
