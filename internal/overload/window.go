package overload

import (
	"math"
	"time"
)

// holdWait is the longest that a window delays a request with no evidence at all.
const holdWait = 250 * time.Millisecond

// A window that shows no sign of a queue widens by one of these shares at each tick: the smaller
// if there are requests of a high priority to protect.
const widenStep, carefulStep = 0.18, 0.04

// windowStage is how far a window has come. Until it is proven it only delays requests, and ends if that takes too long.
type windowStage uint8

const (
	off        windowStage = iota
	holding                // it lets a surge in by steps
	trying                 // it has been halved, to see whether latency falls with it
	containing             // it keeps a queue from growing, but serves a burst at full speed
	steering               // it is being brought to the size of the bottleneck (steer.go)
)

// window limits a lane's requests in flight.
type window struct {
	stage       windowStage
	size, floor float64
	knee        float64 // a guess of the bottleneck's size
	began       time.Duration
	cut         time.Duration // when it was last cut for harm
	widened     time.Duration

	witness  *witness      // on whose word it grows, if any
	prompt   time.Duration // it also grows for each request that is quicker than this
	patience time.Duration // how long it may make a request wait unproven

	finished, asUsual recent // its own requests, and those of them that took no longer than usual

	ramped  bool // it was proven by the latency of its own requests, or by their timeouts
	cores   bool // its requests queue for the cores
	idle    int  // the ticks for which it has made them wait though the cores were free
	stalled bool // its requests may have timed out because a dependency stopped
	resumed int  // those that have been on time since

	helm
}

func holdWindow(now time.Duration, w *witness, running float64) window {
	return window{stage: holding, size: running, floor: 1, knee: running, began: now, witness: w, patience: holdWait}
}

// tryWindow waits for about as long as its dip takes if there is a queue.
func tryWindow(now time.Duration, running float64, latency moments) window {
	w := window{stage: trying, size: running, floor: 1, began: now, patience: min(seconds(2*latency.mean()), MaxWait*9/10)}
	w.latency = latency
	w.beginDip(now)
	return w
}

func provenWindow(now time.Duration, w *witness, running, knee float64) window {
	size := max(running, 1)
	return window{stage: containing, size: size, floor: 1, knee: max(min(knee, size), 1), began: now, cut: now, witness: w}
}

func (w *window) proven() bool { return w.stage >= containing }

// passTrial proves the window, if its dip has shown beyond doubt that its requests were queueing.
func (w *window) passTrial(now time.Duration) bool {
	low, high := w.dip.reading, w.dip.before
	if low.count < 6 || low.mean() > 0.75*high.mean() || low.mean()+4*math.Hypot(low.doubt(), high.doubt()) > high.mean() {
		return false
	}
	*w = provenWindow(now, nil, w.size, w.size)
	w.prompt = seconds(low.mean() / 2)
	return true
}

func (w *window) widen(now time.Duration, share float64) {
	if now-w.widened >= TickInterval {
		w.size, w.widened = w.size+share*(w.size+3), now
	}
}

// harm takes a witness's word that a request that started at some time met a queue. own says that
// the light requests of the window's lane are meeting one too.
func (w *window) harm(now, started time.Duration, own bool) {
	switch {
	case started < w.cut || w.needless(now):
	case w.stage == containing:
		w.size, w.cut = max(w.size*0.75, min(w.size, w.knee*0.75), w.floor), now
	case w.stage == steering:
		w.giveWay(now, started, own)
	}
}

// fitCores cuts the window to one request for each core, as they have been hogged since it began.
func (w *window) fitCores(now time.Duration, cores float64) {
	stillHeld := w.stage == holding && now-w.began > 2*longWait && w.size < w.knee+3*cores && w.finished.at(now) < w.size
	if stillHeld || w.stage == containing && !w.cores {
		*w = provenWindow(now, nil, cores, cores)
		w.cores, w.floor = true, cores
	}
}

// grow is called at each tick, and widens by a step a window that makes requests wait with no sign of a queue.
// It reports whether a proven window has let more in.
func (w *window) grow(now time.Duration, step float64, hogged, bound bool) bool {
	w.idle++
	if !w.cores || hogged || !bound {
		w.idle = 0
	}
	free := !hogged && (w.stage == holding && w.witness.doubt == 0 || w.stage == containing && w.cores)
	if !bound || !free && !w.needless(now) {
		return false
	}
	w.widen(now, step)
	return w.proven()
}

// needless reports whether a containing window's requests are as quick as they usually are, so that the
// queue that proved it has gone, or never was. A ramp holds even if many requests never meet the queue.
func (w *window) needless(now time.Duration) bool {
	share := 0.3
	if w.ramped {
		share = 0.7
	}
	return w.stage == containing && w.asUsual.at(now) > 2+share*w.finished.at(now)
}

// finish takes a request that held a place. bound says that others want one.
func (w *window) finish(t *Ticket, now time.Duration, outcome Outcome, bound bool) {
	latency, own := t.age(now), t.started >= w.began
	if w.stalled && own && outcome == Served && latency < t.due() {
		w.resumed++
	}
	if t.sampled && w.dip.began != 0 && t.started >= w.dip.began {
		w.dip.finish(t, latency.Seconds(), outcome)
	}
	if w.stage == steering {
		w.adjust(t, latency.Seconds(), outcome, bound)
		return
	}
	if own {
		w.finished.add(now, 1)
	}
	if own && t.kind.learnt >= 2 && latency.Seconds() < 1.1*t.kind.cost()+0.001 {
		w.asUsual.add(now, 1)
	}
	if w.stage == holding && w.prompt == 0 && own && t.marginal {
		w.prompt = min(latency, seconds(t.kind.cost())) * 3 / 2
	}
	if bound && latency < w.prompt && (t.marginal || w.stage != holding) {
		w.size++
	}
}
