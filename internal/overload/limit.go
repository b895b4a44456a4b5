package overload

import (
	"math"
	"math/rand/v2"
	"time"
)

// band is a latency, as a multiple of the latency with no queue plus a margin.
type band struct {
	factor float64
	margin time.Duration
}

// The limit aims at a queue just long enough to keep the pool busy, and is left
// alone between the other two. They are far enough apart that every cut is large
// enough to judge.
var (
	tooFast = band{1.15, 2 * time.Millisecond}
	aim     = band{1.3, 3 * time.Millisecond}
	tooSlow = band{1.65, 5 * time.Millisecond}
)

// over returns the band's latency in seconds, for a base in seconds.
func (b band) over(base float64) float64 { return b.factor*base + b.margin.Seconds() }

const (
	minLimit = 2

	// trialCut is deep enough to show a queue, and shallow enough that a healthy
	// service is only delayed by it.
	trialCut = 0.7

	// probeCut takes a limit that is right to just under the size of the pool.
	probeCut = 0.6

	// deepestCut and maxRaise bound one step. A raise from just under the size of
	// the pool must not overshoot into tooSlow.
	deepestCut, maxRaise = 0.25, 1.6

	// maxBlindCuts is how many cuts are made for timeouts that do not stop. After
	// that they are not from a queue, unless nothing at all is served.
	maxBlindCuts = 2

	// probeInterval is the mean time between probes. It is jittered, so that
	// replicas do not probe in step.
	probeInterval = 5 * time.Second

	// idleLife is how long the limit stays after the last refusal.
	idleLife = 3 * time.Second
)

// limit is the size of the pool gate. It rests on one fact: if requests are
// queueing, fewer in flight means proportionally less latency, and if they are
// not, it makes no difference. So every cut is an experiment.
type limit struct {
	size float64 // zero while off

	// base is the slowness with no queue: 1, until experiments show otherwise.
	base float64

	// steady is the size at the last sound reading with no timeouts, until a stall ends.
	steady float64

	cut     experiment
	probing bool // the cut is only to measure base afresh
	trials  int  // cuts that must help before a queue is believed in
	blind   int  // cuts in a row for timeouts
	stalled bool // every request has been timing out
	raises  int  // in a row, with no sign of a queue

	reserve    reserve
	reading    reading
	latency    time.Duration // at the last reading
	lastNeeded time.Duration
	nextProbe  time.Duration
	random     *rand.Rand
}

// experiment is the state before a cut. Its size is zero if there was none.
type experiment struct {
	size, slowness float64
	clipped        bool // by timeouts, so that a cut may help without showing it
}

func (l *limit) on() bool { return l.size > 0 }

// trial reports whether a queue has yet to be shown.
func (l *limit) trial() bool { return l.trials > 0 }

func (l *limit) allows(held int) bool { return !l.on() || float64(held)+0.5 <= l.size }

// delayed notes that the limit is making a request wait, and whether others are
// being shed.
func (l *limit) delayed(now time.Duration, shedding bool) {
	if l.reading.bound = true; shedding {
		l.lastNeeded = now
	}
}

// engage brings under the limit routes that have held requests in flight, and
// that usually take the given time.
func (l *limit) engage(now time.Duration, f finding, held int, usual time.Duration) {
	// The first trial of a gentle ramp is judged against an estimate, and only the
	// second against a reading.
	size, trials := float64(held)*trialCut, 2
	switch f.kind {
	case steep:
		size, trials = min(size, f.rate*aim.over(usual.Seconds())), 0
	case timeouts:
		size, trials = min(size, max(f.rate*f.latency.Seconds()/2, float64(held)*deepestCut)), 1
	case brisk:
		trials = 1
	default:
	}
	if l.on() {
		l.cut, l.probing, l.trials = experiment{}, false, min(l.trials, trials)
		if f.kind != timeouts || l.reserve.roof == 0 { // or a stall would hand the flood more places
			l.size += size
		}
		l.resize(l.size)
		return
	}
	*l = limit{
		base: 1, trials: trials, stalled: f.kind == timeouts && f.rate == 0, latency: f.latency, lastNeeded: now, nextProbe: now, reading: l.reading, random: l.random,
		cut: experiment{size: float64(held), slowness: float64(f.latency) / float64(max(usual, time.Microsecond))},
	}
	l.resize(size)
}

func (l *limit) resize(size float64) {
	l.size = max(size, minLimit)
	l.reading.restart()
}

func (l *limit) planProbe(now time.Duration) {
	l.nextProbe = now + time.Duration((0.5+l.random.Float64())*float64(probeInterval))
}

// patience is how long a request may take before it is written off as stuck.
func (l *limit) patience() time.Duration { return max(time.Second, 3*l.latency) }

// adjust acts on the reading, if it is complete.
func (l *limit) adjust(now time.Duration) {
	r := &l.reading
	if !r.done(now, l.patience()) {
		return
	}
	slowness, usual := r.slowness(), r.usualMean()
	l.latency = time.Duration(slowness * usual * float64(time.Second))
	atWorst := slowness * (1 + r.doubt())
	cut, probing, blind := l.cut, l.probing, l.blind
	l.cut, l.probing, l.blind = experiment{}, false, 0
	queued := slowness*usual > tooFast.over(l.base*usual)

	switch timingOut := r.cutOff() || blind > 0 && r.late*10 >= r.count && !cut.helped(l.size, slowness); {
	case r.late == r.count:
		l.trials, l.stalled = 0, true
		l.resize(l.size * deepestCut)
	case timingOut && blind < maxBlindCuts:
		l.blind = blind + 1
		l.try(slowness, deepestCut)
	case timingOut, l.trial() && cut.size > 0 && !cut.helped(l.size, atWorst):
		l.size = 0 // it was no queue
	case cut.size > 0 && !cut.clipped && !probing && queued && !cut.helped(l.size, slowness):
		l.base = slowness // the work has become slower
		l.resize(1.5 * cut.size)
	case l.trials > 1 && cut.size > 0 && slowness*usual > tooSlow.over(l.base*usual):
		l.trials--
		l.try(slowness, trialCut)
	case probing && atWorst < l.base*0.85 && cut.helped(l.size, atWorst) && l.size > minLimit:
		l.base, l.probing = slowness, true // it may still have a queue in it
		l.try(slowness, probeCut)
	default:
		if l.trials, l.stalled = 0, false; probing {
			l.base = slowness
		} else if atWorst < l.base*0.85 {
			l.nextProbe = now
		}
		if l.base = min(l.base, atWorst); r.late == 0 {
			l.steady = l.size
		}
		if r.bound {
			l.reserve.read(math.Round(l.size), slowness, queued)
		}
		before := l.size
		if l.steer(now, slowness, usual); l.size < before {
			l.reserve.since = max(l.reserve.since, now)
		}
	}
}

// steer moves the size towards the aim.
func (l *limit) steer(now time.Duration, slowness, usual float64) {
	base, latency, raises := l.base*usual, slowness*usual, l.raises
	l.raises = 0
	switch {
	case !l.reading.bound:
		l.resize(l.size)
	case latency > tooSlow.over(base):
		l.try(slowness, max(aim.over(base)/latency, deepestCut))
	case latency < tooFast.over(base):
		step := min(aim.over(base)/latency, maxRaise)
		if l.raises = raises + 1; raises >= 2 { // the pool is far larger than it was, or gone
			step = maxRaise
		}
		l.resize(l.reserve.raise(now, l.size, max(l.size+1, l.size*step)))
	case now >= l.nextProbe:
		l.probing = true
		l.planProbe(now)
		l.try(slowness, probeCut)
	default:
		l.resize(l.size)
	}
}

// try cuts the size by a factor, and keeps what there was before to judge it by.
func (l *limit) try(slowness, factor float64) {
	l.cut = experiment{l.size, slowness, l.reading.timeouts*8 > l.reading.count}
	l.resize(l.size * factor)
}

// helped reports whether latency fell by at least half of what a queue would give.
func (e experiment) helped(size, slowness float64) bool {
	return size < e.size && slowness <= e.slowness*(1+size/e.size)/2
}
