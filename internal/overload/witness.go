package overload

import (
	"slices"
	"time"
)

const (
	// A request is overdue once it has run this much longer than its kind's do.
	overdueMargin, favouredMargin = 10 * time.Millisecond, 3 * time.Millisecond

	// conviction is how many more requests must be overdue than on time. One in ten is
	// overdue by chance, and nine in ten in a queue, so that gives odds of 6,000 to 1.
	conviction = 4

	// These bound the tickets that are watched, in number and in age.
	maxWatched, maxWatch = 4096, 2 * time.Second
)

// witness notices that the regulars' requests have begun to queue, before any of them finishes.
type witness struct {
	doubt  int           // from zero to conviction
	share  float64       // of the latest requests that were overdue
	onTime time.Duration // when the latest that was not started
	heard  time.Duration
}

// hear takes the next request in order of admission, and reports whether there is a queue.
func (w *witness) hear(now, started time.Duration, overdue bool) bool {
	if now-w.heard > maxWatch {
		*w = witness{onTime: started}
	}
	w.heard = now
	w.share -= w.share / 8
	if !overdue {
		w.doubt, w.onTime = max(w.doubt-1, 0), max(w.onTime, started)
		return false
	}
	w.doubt, w.share = min(w.doubt+1, conviction), w.share+1.0/8
	return w.doubt == conviction
}

// content reports whether there is no sign of a queue.
func (w *witness) content() bool { return w.doubt == 0 && w.share < 0.17 }

// due returns the age at which a request is overdue.
func (t *Ticket) due() time.Duration {
	margin, latency := overdueMargin, &t.kind.latency
	if t.Priority > 0 {
		margin = favouredMargin
	}
	return seconds(latency.mean()+2*latency.deviation()) + margin
}

// mayTestify reports whether it means anything for a kind's requests to be overdue. A process
// that starts in a flood has no regulars, and hears the strangers' cheap requests instead.
func (c *Core) mayTestify(k *kind) bool {
	if !k.regular() {
		return k.latency.count >= familiar && c.usuallyWitnessed < 1 && c.proven() && c.mix.dwarf(k.cost()) && k.lane == nil
	}
	return k.latency.count >= familiar && (k.predictable() || k.calm.seconds == 0 && c.proven() && k.lane == nil)
}

// question hears every watched ticket that is old enough to be overdue. One that finished
// early waits its turn, or quick requests would be heard before slow ones that started with them.
//
// Each kind has a witness, and all of them share another, since some are rare and some meet no queue.
func (c *Core) question(now time.Duration) {
	c.watched = slices.DeleteFunc(c.watched, func(t *Ticket) bool {
		k, due := t.kind, t.due()
		if now-t.started < due {
			return due > maxWatch
		}
		if t.marginal && t.lane.window.stage == steering {
			return true
		}
		// Slow requests that are added to the usual ones are overdue too, though there is no queue. Those
		// that a window let past are known to be cheap.
		overdue, cheap := t.age(now) >= due, t.lane.window.stage == steering || !k.regular()
		if overdue && k.lastOverdue {
			c.doubtUntil = now + 4*TickInterval
		}
		k.lastOverdue = overdue
		shared := demand{c.witnessed.at(now), c.usuallyWitnessed}
		inSurge := k.lane == nil && t.lane.window.stage == holding && !t.lane.costs.dwarf(k.cost()) && shared.risen()
		if k.latency.count >= settled && (!overdue || cheap || !inSurge && !k.demand(now).risen()) {
			c.testify(&k.witness, now, t.started, overdue)
		}
		if !overdue || !shared.risen() && (cheap || !k.demand(now).surged()) {
			c.testify(&c.witness, now, t.started, overdue)
		}
		return true
	})
}
