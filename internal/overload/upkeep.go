package overload

import (
	"slices"
	"time"
)

// tendRoom ends the waits that have run out, and sizes the room.
func (c *Core) tendRoom(l *lane, now time.Duration) {
	c.order(l, now)
	expired := func(t *Ticket) bool {
		waited := now - t.arrived + TickInterval
		return t.hopeless(now) || l.mayRefuse() && (waited > MaxWait || waited > ceilingWait && !c.ceiling.allows(t))
	}
	for _, t := range l.extract(expired) {
		c.turnAway(t, now)
		t.Owner.Decided()
	}
	if len(l.waiting) == 0 && l.hasPlace() {
		l.relax(len(c.running) == 0 && !l.overloaded(now))
	}
	if len(l.waiting) > 0 && l.mayRefuse() && now-l.since >= longWait {
		l.pace(now, float64(c.Procs))
		c.trim(l, now)
	} else if w := &l.window; w.stage == steering && w.base.count > 0 && l.overloaded(now) { // a short room is often empty
		l.rate, l.resized = w.rate(), now
	}
}

// order sorts a room strictly by rank once it has to refuse, or soon will. A long one is ranked afresh now and then.
func (c *Core) order(l *lane, now time.Duration) {
	strict := l.window.stage == steering || len(l.waiting) > 0 && (l.overloaded(now) || l.mayRefuse() && l.crowded(now))
	stale := strict && len(l.waiting) > 16 && now-l.ranked >= foldInterval
	if stale {
		l.ranked, l.work = now, 0
		for _, t := range l.waiting {
			c.reassess(t, now)
			l.work += t.cost
		}
	}
	if stale || strict != l.strict {
		l.strict = strict
		slices.SortFunc(l.waiting, l.compare)
	}
}

// pace tells the room how fast it is being served. While that is in doubt, it errs towards refusing nobody.
func (l *lane) pace(now time.Duration, cores float64) {
	w, age, cost := &l.window, now-l.since, l.work/float64(len(l.waiting))
	rate := l.served.rate(now) / (1 - decayed(1, age, recentMemory)) // it has had only so long to build up
	benefit, ahead := max(1-age.Seconds()/0.7, 0), 0
	switch {
	case !l.gated() && age < MaxWait/2:
		rate, benefit = max(rate, cores/cost), 4*benefit
	case !l.gated():
	case w.stage != steering && age < min(seconds(1.5*cost), MaxWait/3):
		return
	case w.stage != steering:
		rate, ahead = rate+max(w.knee, 4)/age.Seconds(), l.held
	case w.base.count > 0:
		rate = max(rate, w.rate())
	default:
		rate = max(rate, w.places()/max(cost, (now-w.began).Seconds()))
	}
	l.resize(now, rate, benefit/2, ahead)
}

// trim refuses the last in line until the room is within its capacity.
func (c *Core) trim(l *lane, now time.Duration) {
	for len(l.waiting) > 0 && len(l.waiting) > c.capacity(l, l.last(), now) {
		t := l.take(len(l.waiting) - 1)
		c.turnAway(t, now)
		t.Owner.Decided()
	}
}

func (c *Core) capacity(l *lane, last *Ticket, now time.Duration) int {
	if !l.mayRefuse() {
		return maxWaiting
	}
	capacity := l.capacity(now, last.rank, max(backlog, c.cpu.slice(now)))
	switch {
	case l.gated() && now-c.lastBacklog < MaxWait && (l.regular || l.costs.dwarf(last.cost)) && !last.unproven && l.spares(now, last.rank):
		return max(capacity, behindBacklog)
	case !l.gated() && !c.ceiling.on() && l.costs.mean() < quickWork.Seconds() && l.costs.rate() > float64(manyForACore*c.Procs):
		return min(capacity, maxForACore*c.Procs)
	}
	return capacity
}
