package overload

import (
	"cmp"
	"slices"
	"time"
)

// A window ends when nobody has waited for the shorter time, or been refused for the longer.
const burstLife, floodLife = 300 * time.Millisecond, 5 * time.Second

// lane is a group's window, and the room in which its requests wait.
type lane struct {
	group
	room
	window window

	held, light int // the running tickets in each role
	untracked   int // the requests that came by the calm path, and are still running

	costs     mix     // of those that arrive
	latencies moments // of those that finish, while there is no backlog
	ramp      ramp    // the latest that was not proof enough
	lastBound time.Duration

	oldest, oldestNoted time.Duration // the longest that its requests have lately run
}

// role is how a running ticket counts in its lane.
type role uint8

const (
	uncounted role = iota
	windowed       // it holds a place in the window
	light          // it passed the window because it is cheap
)

func (l *lane) gated() bool { return l.window.stage != off }

func (l *lane) running() float64 { return float64(l.held + l.untracked) }

// hasPlace reports whether the window lets another request start.
func (l *lane) hasPlace() bool { return !l.gated() || l.running()+0.5 <= l.window.size }

// mayRefuse is false while there is a window that has not been shown to help.
func (l *lane) mayRefuse() bool { return !l.gated() || l.window.proven() }

// roleOf returns how a ticket would count under a window. Light ones are bounded in number and in work,
// in case they are not as cheap as they seem.
func (l *lane) roleOf(t *Ticket, now time.Duration) role {
	w, lights, cost := &l.window, float64(l.light), max(t.cost, t.kind.cost())
	cheap := t.kind.latency.count > 0 && !t.unproven && l.costs.dwarf(cost) && (w.base.count == 0 || 3*cost < w.base.mean())
	if cheap && l.spares(now, t.rank) && lights < 2*w.places()+32 && lights*cost < max(w.places()/2, 1)*l.costs.typical() {
		return light
	}
	return windowed
}

func (l *lane) occupy(t *Ticket, r role) {
	t.role = r
	l.count(r, 1)
}

func (l *lane) vacate(t *Ticket) {
	l.count(t.role, -1)
	t.role = uncounted
}

func (l *lane) count(r role, n int) {
	switch r {
	case windowed:
		l.held += n
	case light:
		l.light += n
	default:
	}
}

// tendWindow does the periodic work of a lane's window, and reports whether that is still needed.
func (c *Core) tendWindow(l *lane, now time.Duration) bool {
	w := &l.window
	bound := len(l.waiting) > 0 && !l.hasPlace() || float64(l.held) > w.size+1
	if bound {
		l.lastBound = now
	}
	if w.stage == containing || w.stage == steering && l.running() > 1.25*w.places()+2 {
		c.lastBacklog = now
	}
	if now-w.began > stuck {
		l.untracked = 0
	}
	step := widenStep
	if w.stage == holding && int64(now) < c.favouredUntil.Load() {
		step = carefulStep
	}
	if w.fitCores(now, float64(c.Procs), step, c.cpu.hogged(now), bound && now >= c.doubtUntil) {
		l.restart(now)
	}
	switch impatient := len(l.waiting) > 0 && now-l.since > w.patience; {
	case w.stage == steering:
		w.slack = c.slackFor(l)
		w.tick(now, bound)
	case w.stage == holding && impatient:
		c.nextHold = now + 2*holdWait
		return false
	case w.stage == trying && (impatient || w.dip.done(now)):
		c.nextTrial = now + trialRest
		return !impatient && w.passTrial(now)
	case w.proven() && (c.Overloaded(now) || l.timingOut(now) || len(l.waiting) > 0 && now-l.since > 2*MaxWait):
		w.steer(now)
	}
	if w.resumed >= 2 {
		c.nextStall = now + stallRest
		return false
	}
	if w.idle > 10 { // the cores were not the trouble after all
		return false
	}
	return w.stage == trying && now-w.began < stuck || now-max(l.lastBound, w.began) <= burstLife || now-l.overloadedUntil <= floodLife
}

// slackFor returns the seconds that regulars put up with waiting, because that may be for strangers, who should give way first.
func (c *Core) slackFor(l *lane) (slack float64) {
	for _, other := range c.lanes {
		if l.regular && !other.regular && len(other.waiting) > 0 {
			slack = max(slack, other.window.base.mean())
		}
	}
	return slack
}

// tendRoom ends the waits that have run out, and sizes the room.
func (c *Core) tendRoom(l *lane, now time.Duration) {
	limit := MaxWait
	if !c.ceiling.allows() {
		limit = ceilingWait
	}
	for _, t := range l.extract(func(t *Ticket) bool { return t.hopeless(now) || l.mayRefuse() && now-t.arrived > limit-TickInterval }) {
		c.turnAway(t, now)
		t.Owner.Decided()
	}
	if len(l.waiting) == 0 && l.hasPlace() {
		l.relax()
	}
	if len(l.waiting) > 0 && l.mayRefuse() && now-l.since >= longWait {
		l.pace(now, float64(c.Procs))
		c.trim(l, now)
	} else if w := &l.window; w.stage == steering && w.base.count > 0 && l.overloaded(now) { // a short room is often empty
		l.rate, l.resized = w.places()/max(w.aim(), w.latency.mean()), now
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
		rate = max(rate, w.places()/max(w.aim(), w.latency.mean()))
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
	if !l.gated() && !c.ceiling.on() && l.costs.mean() < quickWork.Seconds() {
		return min(capacity, maxForACore*c.Procs)
	}
	return capacity
}

// recall cancels the worst of the requests that got in before the window, and are far beyond it.
func (c *Core) recall(l *lane) {
	surplus := l.held - int(l.window.places()*1.25) - 1
	if surplus <= 0 {
		return
	}
	var early []*Ticket
	for _, t := range c.running {
		switch {
		case t.lane != l || t.role != windowed:
		case t.recalled:
			surplus--
		case t.started <= l.window.began && !l.costs.dwarf(max(t.cost, t.kind.cost())):
			early = append(early, t)
		}
	}
	slices.SortFunc(early, func(a, b *Ticket) int { return cmp.Compare(b.turn(), a.turn()) })
	for _, t := range early {
		if surplus > 0 && t.Owner.Recall() {
			t.recalled = true
			t.kind.refused++
			surplus--
		}
	}
}
