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

	// frequent is more requests a second than a person makes.
	frequent = 4

	// forgiveness is the least that is left of a client's measured cost after each request. A client that was
	// only unlucky so gets in again, and is measured afresh.
	forgiveness = 0.85
)

// assess notes what a new ticket's client asks for, and sets the ticket's cost and rank.
func (c *Core) assess(t *Ticket, now time.Duration) {
	k, l := t.kind, t.lane
	c.price(t, now)
	c.costs.fade(t.Client^k.id, now, forgiveness)
	charge := t.cost
	if t.guessed { // users ask more often than a flood does, and would be the last to be measured
		charge = k.cost()
	}
	asked := c.demands[side(k.regular())].add(t.Client, now, charge)
	if k.mixed() {
		c.visits.add(t.Client, now, 1)
	}
	if !k.regular() {
		c.strangers.add(now, min(2*charge/asked, 1))
	}
	if !k.regular() && t.Priority > 0 {
		k.favoured.add(now, t.cost)
		t.demoted = l.overloaded(now) && l.filledBy(k.favoured.rate(now), now)
	}
	c.setRank(t, now, asked)
}

// filledBy reports whether so many seconds of work a second would take all that a lane can serve. A new window
// serves less than it could while it grows, so for that time the work must also be most of the load.
func (l *lane) filledBy(work float64, now time.Duration) bool {
	grown := !l.window.growing || now-l.window.began > stuck
	return work > l.rate*l.costs.mean() && (grown || 2*work > l.costs.load(now))
}

// priority returns the priority that a ticket is ranked at.
func (t *Ticket) priority() float64 {
	if t.demoted {
		return 0
	}
	return float64(t.Priority)
}

// reassess ranks a ticket by what is known now. A flood's first requests ranked as well as the users' did.
func (c *Core) reassess(t *Ticket, now time.Duration) {
	before := t.cost
	if t.guessed || t.cost == unknownCost {
		c.price(t, now)
	}
	c.setRank(t, now, c.demands[side(t.kind.regular())].sum(t.Client, now)*t.cost/before)
}

// price sets the seconds that a ticket is expected to take.
func (c *Core) price(t *Ticket, now time.Duration) {
	k := t.kind
	own, known := c.costs.get(t.Client^k.id, now)
	t.guessed = !known && k.mixed()
	t.cost, t.unproven = max(own, k.cost()), t.guessed || own > k.cost()
	if t.guessed {
		t.cost = math.Sqrt(t.cost * max(t.lane.latencies.typical(), t.cost))
	}
}

// setRank ranks a ticket by the log of the seconds of work a second that its client asks for. A client
// counts as asking at least once a second, so that a rare but dear request does not pass for light.
func (c *Core) setRank(t *Ticket, now time.Duration, asked float64) {
	d := t.kind.demand(now)
	work := max(asked/demandMemory.Seconds(), t.cost) * min(max((d.now+2)/(d.usual+2), 1), maxSurge)
	if !t.kind.regular() { // all strangers together count as one client
		work *= 1 + c.strangers.rate(now)
	}
	if t.kind.mixed() { // a queue distorts what each client is seen to cost, but not how often it asks
		work *= max(c.visits.sum(t.Client, now)/demandMemory.Seconds()/frequent, 1)
	}
	t.rank = math.Log2(work) - prioritySteps*t.priority()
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
	before, known := c.costs.get(t.Client^k.id, now)
	switch {
	case latency < 0.6*dear && before > 0.3*dear && latency > max(4*k.cost(), dear/16): // dear requests vary
		c.costs.set(t.Client^k.id, now, (before+latency)/2)
	case latency < 0.6*dear: // it may all have been a wait
		c.costs.set(t.Client^k.id, now, 0)
		k.surcharge -= k.surcharge / 64
		// A request that was taken to be dear still counts if it was quick, or only the slow would steer the window.
		return (t.sampled || !k.mixed() || t.cost > 0.3*dear) && 8*latency > l.latencies.typical()
	case latency < 0.9*dear, l.slowLights > 0: // cheap requests are taking as long
	case known && before == 0: // a client that was cheap is doubted before it is blamed
		c.costs.set(t.Client^k.id, now, latency/16)
	default:
		c.costs.set(t.Client^k.id, now, latency)
	}
	k.surcharge += (latency - k.surcharge) / 64
	return true
}
