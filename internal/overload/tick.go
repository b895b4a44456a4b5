package overload

import "time"

const (
	// TickInterval is how often [Core.Tick] is due while [Core.Busy].
	TickInterval = 10 * time.Millisecond

	// foldInterval is how often what the calm path has counted is taken in.
	foldInterval = 50 * time.Millisecond

	// alertLife is how long requests are watched after the last sign of a surge.
	alertLife = 200 * time.Millisecond

	// stuck is the least age at which a request no longer holds a place.
	stuck = 2 * time.Second
)

// Tick looks for queues, steers the windows and ends the waits that have run out. It reports
// whether a probe is wanted, though nothing may have been admitted.
func (c *Core) Tick(now time.Duration) (probe bool) {
	c.foldAll(now)
	c.question(now)
	if now < c.alertUntil {
		c.hold(now)
		c.findQueues(now)
	}
	for _, l := range c.lanes {
		if l.gated() && !c.tendWindow(l, now) {
			c.release(l, now)
		}
		c.tendRoom(l, now)
		if l.window.stage == steering && (l.overloaded(now) || l.timingOut(now)) {
			c.recall(l, now)
		}
		probe = probe || l.window.cores || l.window.stage == holding
	}
	c.inspect(now)
	c.noteTrouble(now)
	c.dispatch(now)
	c.settle(now)
	return probe
}

// Busy reports whether Tick has anything to do.
func (c *Core) Busy(now time.Duration) bool { return c.trouble.Load() != 0 || c.watching(now) }

// watching reports whether requests must be tracked. Once a short queue has gone they need not be.
func (c *Core) watching(now time.Duration) bool {
	return now < c.alertUntil || now-c.lastOverload < floodLife || c.gated() || c.anyWaiting() || c.Overloaded(now)
}

// alert has requests watched for a while.
func (c *Core) alert(now time.Duration) {
	c.alertUntil = now + alertLife
	c.calm.Store(false)
}

// inspect counts the light requests that are slow, and frees the places of those that are stuck, which would hold a window shut.
func (c *Core) inspect(now time.Duration) {
	for _, l := range c.lanes {
		l.slowLights = 0
	}
	for _, t := range c.running {
		if t.role == light && cheaper*t.age(now).Seconds() > max(t.lane.latencies.typical(), t.lane.costs.typical()) {
			t.lane.slowLights++
		}
		if w := &t.lane.window; t.role != uncounted && now-t.started > max(stuck, seconds(5*w.base.mean())) {
			if t.role == windowed {
				w.finish(t, now, Late, false)
			}
			t.lane.vacate(t)
		}
	}
}

// noteTrouble keeps the time since which nobody can become a regular.
func (c *Core) noteTrouble(now time.Duration) {
	began := lesser(time.Duration(c.trouble.Load()), now)
	if c.gated() && now-c.lastHeld > MaxWait {
		c.heldSince = now
	}
	if c.gated() {
		c.lastHeld = now
	}
	if c.Overloaded(now) {
		if now-c.lastOverload >= floodLife {
			c.regulars.purge(now, began)
		}
		c.lastOverload = now
	}
	if now-c.lastOverload >= floodLife && !c.gated() && !c.anyWaiting() {
		began = 0
	}
	c.trouble.Store(int64(began))
}

func (c *Core) fold(k *kind, now time.Duration) {
	// A replica that starts in a flood has no calm time in which to learn what its regulars ask for.
	before, learnsAnyway := k.cost(), c.forewarned && k.regular() && k.learnt < 3
	arrivals := k.fold(now, c.troubled(now) && !learnsAnyway || k.timeouts.at(now) > 2)
	if 2*k.cost() < before {
		c.remix(now)
	}
	if c.isWitnessed(k) {
		c.witnessed.add(now, arrivals)
	}
	if c.trouble.Load() == 0 {
		k.surcharge = 0
	}
}

// troubled reports whether what happens now must not become usual. A surge that has long been held,
// with no proof of a queue, is the new demand.
func (c *Core) troubled(now time.Duration) bool {
	return c.proven() || c.Overloaded(now) || c.gated() && now-c.heldSince < stuck
}

// remix prices the latest arrivals afresh, as a kind has turned out to be cheaper than was thought.
// Its new requests would otherwise pass for cheap beside its own earlier ones.
func (c *Core) remix(now time.Duration) {
	c.mix = mix{last: now}
	for _, l := range c.lanes {
		l.costs = c.mix
	}
	for k := range c.kinds.all() {
		count, cost := k.arrivals.at(now), k.cost()
		costs := moments{count, count * cost, count * cost * cost}
		c.mix.merge(costs)
		c.laneOfKind(k).costs.merge(costs)
	}
}

func (c *Core) isWitnessed(k *kind) bool {
	return k.regular() && k.latency.count >= familiar && k.lane == nil
}

func (c *Core) foldAll(now time.Duration) {
	if now < c.nextFold {
		return
	}
	c.nextFold, c.usuallyWitnessed = now+foldInterval, 0
	c.sweepSeats()
	for k := range c.kinds.all() {
		c.fold(k, now)
		if c.isWitnessed(k) {
			c.usuallyWitnessed += k.demand(now).usual
		}
	}
	c.kinds.makeRoom(now)
	c.splitOff(c.lanes[0], now)
	c.splitOff(c.lanes[1], now)
	if !c.proven() {
		c.usualExcess += (float64(c.excess.Load()) - c.usualExcess) * foldInterval.Seconds() / calmMemory.Seconds()
		c.allowance.Store(spare + int64(2*c.usualExcess))
	}
}
