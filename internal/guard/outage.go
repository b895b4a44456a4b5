package guard

import (
	"sync/atomic"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/store"
)

// OutageLinger keeps the state steady while one shard fails and others work. It is
// also the Retry-After of a request that could not be checked.
const OutageLinger = time.Second

// Outage is what a guard has seen of its store's failures.
type Outage struct {
	base     *Base
	fleet    store.Fleet
	replicas int
	start    time.Time

	active atomic.Bool
	last   atomic.Int64 // a Duration since start
	errors atomic.Uint64
}

// NewOutage joins the fleet, if there is one, so that its size is known before an
// outage. replicas, if above zero, is used in place of that size.
func NewOutage(base *Base, fleet store.Fleet, replicas int) *Outage {
	if fleet != nil {
		fleet.Replicas(base.Name)
	}
	return &Outage{base: base, fleet: fleet, replicas: replicas, start: time.Now()}
}

// Replicas returns the number of processes that share the guard's limits.
func (o *Outage) Replicas() int {
	if o.replicas > 0 || o.fleet == nil {
		return max(o.replicas, 1)
	}
	return max(o.fleet.Replicas(o.base.Name), 1)
}

// Guessing reports whether Replicas is a guess, because the store has never been reached.
func (o *Outage) Guessing() bool {
	fleet, ok := o.fleet.(interface{ Counted(group string) bool })
	return ok && o.replicas <= 0 && !fleet.Counted(o.base.Name)
}

// Failed notes a call to the store that failed.
func (o *Outage) Failed(err error) {
	o.errors.Add(1)
	o.last.Store(int64(time.Since(o.start)))
	if !o.active.Load() && o.active.CompareAndSwap(false, true) {
		o.base.Emit(scupper.Event{Kind: scupper.EventStateChanged, From: scupper.StateNormal, To: scupper.StateFallback, Err: err})
	}
}

// Worked notes a call that the store answered.
func (o *Outage) Worked() {
	if o.active.Load() && time.Since(o.start)-time.Duration(o.last.Load()) >= OutageLinger && o.active.CompareAndSwap(true, false) {
		o.base.Emit(scupper.Event{Kind: scupper.EventStateChanged, From: scupper.StateFallback, To: scupper.StateNormal})
	}
}

// Active reports whether the guard is in fallback.
func (o *Outage) Active() bool { return o.active.Load() }

// Errors returns the number of calls that have failed.
func (o *Outage) Errors() uint64 { return o.errors.Load() }
