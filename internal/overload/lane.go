package overload

import (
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
	slowLights  int // the light ones that are taking nearly as long as the dear ones do
	untracked   int // the requests that came by the calm path, and are still running

	costs     mix     // of those that arrive
	latencies moments // of those that finish, while there is no backlog
	ramp      ramp    // the latest that was not proof enough
	lastBound time.Duration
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
	fits := lights < 2*w.places()+32 && lights*cost < max(w.places()/2, 1)*l.costs.typical() && float64(l.slowLights) < w.places()+2
	if cheap && fits && l.spares(now, t.rank) {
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
	hogged, cores := c.cpu.hogged(now), float64(c.Procs)
	if hogged > longWait && !w.proven() && c.outpacesCores(l, now) {
		c.nextFit = now + stuck
	}
	if hogged > longWait && now >= c.nextFit && c.cpu.couldBeRunning(now, l.running()/cores) {
		w.fitCores(now, cores)
	}
	if w.grow(now, step, hogged > 0, bound && (now >= c.doubtUntil || w.needless(now))) {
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
	if w.idle > 10 || c.isBystander(l, now) { // the cores, or this lane, were not the trouble after all
		return false
	}
	return w.stage == trying && now-w.began < stuck || now-max(l.lastBound, w.began) <= burstLife || now-l.overloadedUntil <= floodLife
}

// outpacesCores reports whether a lane has lately finished far more work than the cores could have done.
// Its requests then spend their time asleep, and something else is hogging the cores.
func (c *Core) outpacesCores(l *lane, now time.Duration) bool {
	work := 0.0
	for _, t := range c.history {
		if t.ended != 0 && now-t.ended < recentMemory && t.age(now) < longWait && l.has(t.kind) {
			work += min(t.age(now).Seconds(), t.kind.cost())
		}
	}
	return work > 2*float64(c.Procs)*recentMemory.Seconds()
}

// isBystander reports whether a lane with no backlog asks for too little work to fill any bottleneck,
// while another that is far dearer is being steered. Its window came of being caught in the other's queue.
func (c *Core) isBystander(l *lane, now time.Duration) bool {
	if l.window.stage != steering || l.costs.load(now) > 0.8 || l.running() > l.window.places()+2 {
		return false
	}
	return slices.ContainsFunc(c.lanes, func(other *lane) bool {
		return other.window.stage == steering && other.costs.load(now) > 4 && other.costs.mean() > 8*l.costs.mean()
	})
}

// slackFor returns the seconds that regulars put up with waiting, because that may be for strangers, who should give way first.
func (c *Core) slackFor(l *lane) (slack float64) {
	for _, other := range c.lanes {
		if l.regular && !l.window.cores && !other.regular && len(other.waiting) > 0 {
			slack = max(slack, other.window.base.mean())
		}
	}
	return slack
}
