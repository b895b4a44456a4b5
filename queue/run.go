package queue

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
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
// *[scupper.Rejection] that waiting can mend, the attempt is not counted and Run pauses.
func (q *Queue) Run(ctx context.Context, work func(context.Context, Job) error) {
	w := &workers{
		Queue: q, work: work, freed: make(chan struct{}, 1),
		running: map[*attempt]struct{}{}, throttle: throttle{effort: 1, began: time.Now()},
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

	mu          sync.Mutex
	running     map[*attempt]struct{}
	abandoned   int // goroutines still stuck in jobs that were given up on
	throttle    throttle
	pausedUntil time.Time
	leases      leaseClock
}

// fetch starts as many jobs as can start now, so that none sits in this process while
// another could run it. If none can, it waits.
func (w *workers) fetch(ctx context.Context) {
	n, wait := w.room()
	if n == 0 {
		await(ctx, wait, w.freed)
		return
	}
	jobs, err := w.config.Backend.Take(w.alive, n, w.lease(), w.config.Attempts)
	w.note(err)
	if w.pacer != nil {
		w.pacer.ReserveN(time.Now(), len(jobs))
	}
	for _, job := range jobs {
		w.start(job)
	}
	if err != nil {
		await(ctx, pollInterval, nil)
	} else if len(jobs) == 0 {
		await(ctx, pollInterval, w.added)
	}
}

// room returns how many jobs may start, or else how long to wait at most.
func (w *workers) room() (n int, wait time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if wait = time.Until(w.pausedUntil); wait > 0 {
		return 0, wait
	}
	// Stuck goroutines take up places once there are more than the concurrency, and
	// more than one job can leave on its way to the dead letters.
	most := min(w.config.MaxConcurrent, math.MaxInt32)
	stuck := max(0, w.abandoned-max(most, w.config.Attempts))
	n = min(int(math.Ceil(w.throttle.effort*float64(most))), most-stuck) - len(w.running)
	if n = min(n, maxBatch); n <= 0 {
		return 0, time.Second
	}
	if w.pacer == nil {
		return n, 0
	}
	perSecond := w.throttle.effort * w.config.Rate
	w.pacer.SetLimit(rate.Limit(perSecond))
	tokens := w.pacer.Tokens()
	return max(0, min(n, int(tokens))), time.Duration(min((1-tokens)/perSecond, 1)*float64(time.Second)) + 1
}

func await(ctx context.Context, d time.Duration, signal <-chan struct{}) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-signal:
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
			await(w.alive, time.Until(giveUp), w.freed)
		}
	}
	drained(w.config.Grace)
	for _, a := range w.attempts() {
		a.cancel(errShutdown)
	}
	drained(2 * stuckAfter) // if the backend is down, their leases run out instead
}
