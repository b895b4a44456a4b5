package queue

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/scupper-go/scupper/queue/backend"
)

const (
	// pollInterval is how soon an idle worker sees a job added by another process.
	pollInterval = 100 * time.Millisecond

	// maxBatch bounds one fetch.
	maxBatch = 128

	// rateBurst is the unused rate that is saved up, to make up for late timers.
	rateBurst = 50 * time.Millisecond

	// renewals is how often a lease is renewed in its length, so that one can be late.
	renewals = 3
)

// Run works on jobs until ctx ends. Then it lets those in progress finish for up to
// Config.Grace, hands back the rest, and returns. It keeps trying while the backend
// fails.
//
// A job may run more than once, so work must be safe to repeat. If it returns an error
// the job is retried, unless the error is [Permanent]. If it returns a
// *[scupper.Rejection] that waiting can mend, the attempt is not counted and the job's
// tenant pauses. The client of a job's context, as for [scupper.WithClient], is the hash of its tenant.
func (q *Queue) Run(ctx context.Context, work func(context.Context, Job) error) {
	w := &workers{
		Queue: q, work: work, freed: make(chan struct{}, 1),
		running: map[*attempt]struct{}{}, tenants: map[string]*tenant{}, throttle: newThrottle(time.Now()),
	}
	if perSecond := q.config.Rate; perSecond > 0 {
		w.pacer = rate.NewLimiter(rate.Limit(perSecond), int(min(max(2, perSecond*rateBurst.Seconds()), math.MaxInt32)))
		w.pacer.AllowN(time.Now(), w.pacer.Burst()-1)
	}
	// Jobs and their leases outlive ctx, until the shutdown is over.
	var stop context.CancelFunc
	w.alive, stop = context.WithCancel(context.WithoutCancel(ctx))
	var tending sync.WaitGroup
	tending.Go(w.tend)
	for ctx.Err() == nil {
		w.fetch(ctx)
	}
	w.shutDown()
	stop()
	tending.Wait()
}

// workers is one Run.
type workers struct {
	*Queue
	work  func(context.Context, Job) error
	alive context.Context
	pacer *rate.Limiter
	freed chan struct{}

	mu       sync.Mutex
	running  map[*attempt]struct{}
	tenants  map[string]*tenant // those with anything running, stuck or paused
	suspect  *attempt           // the one that is running, if any
	throttle throttle
	leases   leaseClock
}

// fetch starts as many jobs as can start now, so that none sits in this process while
// another could run it. If none can, it waits.
func (w *workers) fetch(ctx context.Context) {
	p := w.plan(time.Now())
	if p.n == 0 {
		await(ctx, p.wait, w.freed, nil)
		return
	}
	jobs, err := w.take(p)
	w.note(err)
	cleared := w.quarantine(jobs)
	if w.pacer != nil {
		w.pacer.ReserveN(time.Now(), len(cleared))
	}
	for _, job := range cleared {
		w.start(job)
	}
	switch {
	case err != nil:
		await(ctx, pollInterval, nil, nil)
	case len(jobs) > 0:
	case p.holdsBack():
		await(ctx, min(p.wait, pollInterval), w.added, w.freed)
	default:
		await(ctx, pollInterval, w.added, nil)
	}
}

func (w *workers) take(p plan) ([]Job, error) {
	if w.fair == nil {
		return w.config.Backend.Take(w.alive, p.n, w.lease(), w.config.Attempts)
	}
	return w.fair.TakeFairly(w.alive, backend.Request{N: p.n, Lease: w.lease(), Attempts: w.lastChance(), Limits: p.limits})
}

// await returns after d, or sooner at either signal or the end of ctx.
func await(ctx context.Context, d time.Duration, signal, other <-chan struct{}) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-signal:
	case <-other:
	case <-ctx.Done():
	}
}

func (w *workers) lease() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.config.LeaseTTL + w.leases.excused(time.Now())
}

func (w *workers) note(err error) {
	w.mu.Lock()
	w.leases.note(err != nil, time.Now(), w.config.LeaseTTL/renewals)
	w.mu.Unlock()
	if err == nil {
		w.outage.Worked()
	} else if w.alive.Err() == nil {
		w.outage.Failed(err)
	}
}

func (w *workers) attempts() []*attempt {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Keys(w.running))
}

// shutDown waits for the jobs in progress, and then stops and hands back the rest.
func (w *workers) shutDown() {
	drained := func(patience time.Duration) {
		for giveUp := time.Now().Add(patience); len(w.attempts()) > 0 && time.Until(giveUp) > 0; {
			await(w.alive, time.Until(giveUp), w.freed, nil)
		}
	}
	drained(w.config.Grace)
	for _, a := range w.attempts() {
		a.cancel(errShutdown)
	}
	drained(2 * stuckAfter) // if the backend is down, their leases run out instead
}
