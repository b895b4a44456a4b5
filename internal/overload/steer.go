package overload

import (
	"math"
	"time"
)

const (
	// A window aims at a latency this much above the latency with no queue: just enough of a
	// queue to keep the bottleneck busy.
	aimFactor, aimMargin = 1.3, 0.002

	// dipDepth takes a window that is right to well under the size of the bottleneck.
	dipDepth = 0.55

	// dipInterval is the least time between dips. Slow ones are rarer, so that they cost little.
	dipInterval = 4 * time.Second

	// dipLength is the longest for which a dip takes new requests into its reading.
	dipLength = 400 * time.Millisecond

	// harmCut is what is left of a window after it has held up other requests.
	harmCut = 0.85
)

// helm steers a window by the latency of its requests, against their latency with no queue.
// That is measured in dips, for which the window is nearly halved.
type helm struct {
	base    moments       // the latency with no queue
	latency moments       // of the latest requests
	latest  float64       // of the last one
	slack   float64       // the seconds that are added to the aim
	growing bool          // it nearly doubles in each round, until it meets a queue
	harmed  time.Duration // when a witness last spoke of a queue
	steered time.Duration // earlier requests met another window

	dip     dip
	peak    float64 // the largest size since the last dip
	nextDip time.Duration
}

// dip follows some requests from their start under a smaller window to their end. Whatever happens
// to finish in that time would include the earlier backlog, and leave out the slow.
type dip struct {
	began   time.Duration // zero if there is no dip
	from    float64       // the size before
	before  moments
	first   time.Duration // when the first of its requests started
	full    bool
	pending int
	starts  time.Duration // the sum of the start times of those pending, from first
	late    float64
	reading moments
}

func (w *window) steer(now time.Duration) {
	w.stage, w.size, w.growing, w.began = steering, max(w.knee, w.floor), true, now
	w.beginDip(now)
}

func (w *window) aim() float64 {
	return aimFactor*w.base.mean() + min(w.base.doubt(), w.base.mean()/4) + aimMargin + w.slack
}

// places returns how many may run once any dip is over.
func (w *window) places() float64 { return max(w.size, w.dip.from) }

// rate returns the requests that the window serves in a second.
func (w *window) rate() float64 { return w.places() / max(w.aim(), w.latency.mean()) }

// adjust moves the size for one request's latency. In a round of requests, that comes to most of the
// share by which their latency is off its aim. Noisy latencies move it less.
func (w *window) adjust(t *Ticket, latency float64, outcome Outcome, bound bool) {
	if outcome == Late && w.base.count == 0 && t.ended-w.dip.began > 2*longWait && w.size >= 2*w.floor { // the guess of the knee was too high
		w.beginDip(t.ended)
	}
	if w.dip.began != 0 || outcome == Unmeasured || t.started < w.steered {
		return
	}
	base, aim := max(w.base.mean(), 1e-6), w.aim()
	spread := w.base.deviation() / base
	if outcome == Failed && latency < base { // it was cut short
		return
	}
	if outcome == Late {
		if latency < base*(1.1+spread) { // any client can leave that soon
			return
		}
		latency = max(latency, 1.5*aim)
	}
	w.latest = latency
	w.latency.add(latency)
	w.latency.trim(max(w.size, settled))

	w.growing = w.growing && latency < base*(1.15+2*spread)+aimMargin && w.latency.mean() < 1.1*base+w.latency.doubt()+aimMargin
	step := (1 - min(latency/aim, 2+2*spread)) * 0.8 / (1 + 2*spread*spread)
	if w.growing {
		step = 0.75
		if w.size > w.knee && w.size < 2.5*w.knee && base < longWait.Seconds() { // a queue is likely here, and care costs little time
			step = 0.33
		}
	}
	harmful := w.cores && w.harmed != 0 && t.ended-w.harmed < MaxWait // its base may include another window's share of the cores
	if step < 0 || bound && !harmful {
		w.size = max(w.size+step, w.floor)
	}
}

// giveWay cuts the window for a request that was held up, if its own latency shows that it may be the cause.
func (w *window) giveWay(now, started time.Duration, own bool) {
	w.harmed = now
	if d := &w.dip; d.began != 0 {
		if w.growing && d.first != 0 && started > d.first && w.size >= 2*w.floor { // the guess of the knee was too high
			w.beginDip(now)
		}
		return
	}
	if started < w.steered || started < w.cut+seconds(w.base.mean()/4) {
		return
	}
	w.growing = false
	if own || w.cores || max(w.latency.mean(), w.latest) > 1.05*w.base.mean()-2*w.base.doubt() {
		w.size, w.cut = max(w.size*harmCut, w.floor), now
	} else { // the base may have had a queue in it
		w.nextDip -= (w.nextDip - w.steered) / 10
	}
}

// tick begins and ends dips.
func (w *window) tick(now time.Duration, bound bool) {
	switch {
	case w.dip.began != 0:
		if w.dip.done(now) {
			w.endDip(now)
		}
	case w.size < w.floor+0.5 && w.latency.mean() > aimFactor*w.aim(): // the work has become slower
		w.base, w.growing = moments{}, true
		w.beginDip(now)
	case w.latency.count >= 6 && w.latency.mean()+3*w.latency.doubt() < 0.7*w.base.mean(), // or quicker
		bound && (now >= w.nextDip || w.size < w.peak/2):
		w.beginDip(now)
	default:
		w.peak = max(w.peak, w.size)
	}
}

func (w *window) beginDip(now time.Duration) {
	w.dip = dip{began: now, from: w.size, before: w.latency}
	w.size = max(w.size*dipDepth, w.floor)
}

func (w *window) endDip(now time.Duration) {
	d, low := w.dip, w.dip.reading
	if low.count == 0 {
		w.size = d.from
		w.beginDip(now)
		return
	}
	lower := w.base.count == 0 || low.mean()+low.doubt() < 0.8*w.base.mean()
	helped := low.mean() < 0.8*d.before.mean() || d.before.count == 0 && w.witness == nil
	if math.Abs(low.mean()-w.base.mean()) > 2*math.Hypot(low.doubt(), w.base.doubt()) {
		w.growing, w.base = w.growing || low.mean() > 1.5*w.base.mean(), moments{}
	}
	w.latency = low
	w.base.trim(2 * low.count)
	w.base.merge(low)
	if w.size > w.floor && (helped && lower || 2*d.late > low.count) { // there may still be a queue
		w.beginDip(now)
		return
	}
	w.size, w.dip, w.steered = d.from, dip{}, now
	w.peak, w.nextDip = w.size, now+max(dipInterval, 12*(now-d.began))
}

// admit reports whether a request that starts now, under a window of this size, is part of the reading.
func (d *dip) admit(now time.Duration, size float64) bool {
	if d.began == 0 || d.full {
		return false
	}
	if d.first == 0 {
		d.first = now
	}
	d.pending++
	d.starts += now - d.first
	count := d.reading.count + float64(d.pending)
	precise := d.reading.count >= 3 && d.reading.deviation() < 0.08*d.reading.mean()*math.Sqrt(count)
	d.full = precise && count >= min(2*size, 8) || count >= max(size, 64)
	return true
}

func (d *dip) finish(t *Ticket, latency float64, outcome Outcome) {
	d.pending--
	d.starts -= t.started - d.first
	if outcome != Unmeasured {
		d.reading.add(latency)
	}
	if outcome == Late {
		d.late++
	}
}

// done reports whether the reading is complete. Requests that are few, and far slower than the others, are not waited for.
func (d *dip) done(now time.Duration) bool {
	d.full = d.full || d.first != 0 && now-d.first >= dipLength
	if !d.full || d.pending == 0 {
		return d.full
	}
	age := (now - d.first - d.starts/time.Duration(d.pending)).Seconds()
	if d.reading.count < 3*float64(d.pending) || age < 3*max(d.reading.mean(), d.before.mean())+0.01 {
		return false
	}
	for range d.pending {
		d.reading.add(age)
	}
	return true
}
