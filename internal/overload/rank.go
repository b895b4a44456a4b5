package overload

import (
	"cmp"
	"math"
	"time"
)

const (
	// A step of rank is a doubling of the work asked for. These outweigh any number of them.
	retrySteps, prioritySteps = 40, 80

	// maxSurge bounds how much worse a request ranks because demand for its kind has risen.
	maxSurge = 16

	// forgiveness is what is left of a client's measured cost after each request. A client that was
	// only unlucky so gets in again, and is measured afresh.
	forgiveness = 0.85
)

// assess sets a ticket's cost and rank. The rank is the log of the seconds of work a second that its client
// asks for. The request itself counts as if it came each second, so that a rare but dear one does not pass for light.
func (c *Core) assess(t *Ticket, now time.Duration) {
	k, l, priority := t.kind, t.lane, t.Priority
	t.cost = k.cost()
	if own, known := c.costs.scale(t.Client^k.id, now, forgiveness); known {
		t.cost, t.unproven = max(own, t.cost), own > t.cost
	} else if k.mixed() {
		t.cost, t.unproven = math.Sqrt(t.cost*max(l.latencies.typical(), t.cost)), true
	}
	asked := c.demands[side(k.regular())].add(t.Client, now, t.cost)
	d := k.demand(now)
	work := (asked/demandMemory.Seconds() + t.cost) * min(max((d.now+2)/(d.usual+2), 1), maxSurge)

	if !k.regular() { // all strangers together count as one client
		c.strangers.add(now, min(2*t.cost/asked, 1))
		work *= 1 + c.strangers.rate(now)
		if priority > 0 {
			k.favoured.add(now, t.cost)
			if l.overloaded(now) && k.favoured.rate(now) > l.rate*l.costs.mean() { // they would take all there is
				priority = 0
			}
		}
	}
	t.rank = math.Log2(work) - prioritySteps*float64(priority)
	if t.Retry {
		t.rank += retrySteps
	}
}

// measure notes whether a request was one of its lane's dear ones, though its kind is usually cheap.
// It reports whether the latency is fit to steer a window by.
func (c *Core) measure(t *Ticket, now time.Duration) bool {
	k, l, latency := t.kind, t.lane, t.age(now).Seconds()
	l.latencies.add(latency)
	l.latencies.trim(32)
	dear := max(min(l.latencies.typical(), cmp.Or(l.window.base.mean(), math.Inf(1))), 8*k.cost())
	before, known := c.costs.scale(t.Client^k.id, now, 1)
	switch {
	case latency < 0.6*dear: // it may all have been a wait
		c.costs.set(t.Client^k.id, now, 0)
		k.surcharge -= k.surcharge / 64
		return !k.mixed() && 8*latency > l.latencies.typical()
	case latency < 0.9*dear:
	case known && before == 0: // a client that was cheap is doubted before it is blamed
		c.costs.set(t.Client^k.id, now, latency/16)
	default:
		c.costs.set(t.Client^k.id, now, latency)
	}
	k.surcharge += (latency - k.surcharge) / 64
	return true
}
