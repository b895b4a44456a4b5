package queue

import (
	"cmp"
	"math"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/scupper-go/scupper/queue/backend"
)

const (
	// A tenant that has had jobs running for briefJob goes after those with fewer running.
	// For shorter jobs, turns are fair enough and cost less.
	briefJob = 10 * time.Millisecond

	// slowJob is how long one tenant's jobs hold their places before others get the spare ones.
	slowJob = time.Second

	// replanInterval is how soon a Run with no room sees that jobs have become slow.
	replanInterval = slowJob / 4
)

// plan is what a Run may start now.
type plan struct {
	n      int
	limits []backend.Limit
	wait   time.Duration // until time alone may allow more
}

// holdsBack reports whether some tenant may not use all the room.
func (p plan) holdsBack() bool {
	return slices.ContainsFunc(p.limits, func(limit backend.Limit) bool { return limit.N < p.n })
}

func (w *workers) plan(now time.Time) plan {
	w.mu.Lock()
	defer w.mu.Unlock()
	if wait := w.solitude(now); wait > 0 {
		return plan{wait: wait}
	}
	usual := w.places(w.throttle.effort, w.sharedStuck()) - len(w.running)
	slow, spare := w.slowTenants(now)
	p := plan{n: max(0, min(usual+spare, maxBatch)), wait: replanInterval}
	if p.n > 0 && w.pacer != nil {
		w.pace(&p)
	}
	for name := range w.throttle.efforts {
		w.tenantNamed(name)
	}
	for name, t := range w.tenants {
		n := min(p.n, w.places(w.throttle.effortFor(name), t.stuck)-t.running)
		if slow[name] > 0 {
			n = min(n, usual)
		}
		if w.pacer != nil && w.throttled(name) {
			n = min(n, 1) // occupy spaces them out
		}
		pause := t.notBefore.Sub(now)
		if pause > 0 {
			n, p.wait = 0, min(p.wait, pause)
		}
		if n < p.n || t.running > 0 && now.Sub(t.busySince) >= briefJob {
			p.limits = append(p.limits, backend.Limit{Tenant: name, N: max(n, 0)})
		} else if t.running == 0 && t.stuck == 0 && pause <= 0 {
			delete(w.tenants, name)
		}
	}
	w.rank(&p)
	return p
}

// rank puts the tenants with the fewest jobs running first, and bounds the list.
func (w *workers) rank(p *plan) {
	if len(p.limits) > maxLimits { // the strictest matter most
		slices.SortFunc(p.limits, func(a, b backend.Limit) int { return cmp.Compare(a.N, b.N) })
		p.limits = p.limits[:maxLimits]
	}
	slices.SortFunc(p.limits, func(a, b backend.Limit) int {
		first, second := w.tenants[a.Tenant], w.tenants[b.Tenant]
		return cmp.Or(cmp.Compare(first.running, second.running), first.busySince.Compare(second.busySince))
	})
	if w.fair == nil && len(p.limits) > 0 { // all jobs are one tenant's
		p.n = p.limits[0].N
	}
}

// pace keeps a plan within the Rate.
func (w *workers) pace(p *plan) {
	perSecond := w.throttle.effort * w.config.Rate
	w.pacer.SetLimit(rate.Limit(perSecond))
	tokens := w.pacer.Tokens()
	p.n = max(0, min(p.n, int(tokens)))
	if p.n == 0 {
		p.wait = time.Duration(min((1-tokens)/perSecond, 1)*float64(time.Second)) + 1
	}
}

// places returns how many jobs may run at an effort. Stuck goroutines take up places once there
// are more than the concurrency, and more than one job can leave on its way to the dead letters.
func (w *workers) places(effort float64, stuck int) int {
	most := min(w.config.MaxConcurrent, math.MaxInt32)
	return min(int(math.Ceil(effort*float64(most))), most-max(0, stuck-max(most, w.config.Attempts)))
}

// sharedStuck counts the stuck goroutines, except those of the tenant with the most,
// which take only its own places.
func (w *workers) sharedStuck() int {
	total, most := 0, 0
	for _, t := range w.tenants {
		total, most = total+t.stuck, max(most, t.stuck)
	}
	return total - most
}

// slowTenants counts each tenant's slow jobs. If one tenant has several, there are as many
// spare places, for the tenants that have none.
func (w *workers) slowTenants(now time.Time) (slow map[string]int, spare int) {
	if !w.spare {
		return nil, 0
	}
	slow = map[string]int{}
	for a := range w.running {
		if now.Sub(a.began) >= slowJob {
			slow[a.tenant]++
		}
		if slow[a.tenant] > 1 {
			spare = max(spare, slow[a.tenant])
		}
	}
	return slow, spare
}
