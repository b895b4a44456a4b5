package overload

import (
	"math"
	"time"
)

const (
	// A window is the least in which a mean latency means anything.
	windowLength  = 25 * time.Millisecond
	windowSamples = 8

	// surge is the growth in flight, for each request that ends, at which half the
	// samples will do.
	surge = 7

	// scales lets a block grow to about a minute, for the gentlest overloads.
	scales = 12

	// minRise is more than the jitter of a healthy mean.
	minRise = 4 * time.Millisecond

	// mildRise is what a gentle ramp must add before it is worth an experiment.
	mildRise = 50 * time.Millisecond

	// steepSlope is the latency gained per second at 1.4 times capacity.
	steepSlope = 0.3
)

// block is what finished in a span of time.
type block struct {
	length   time.Duration
	count    int
	total    time.Duration // of their latencies
	squares  float64       // of them
	fastest  time.Duration
	inFlight int // at the end
}

func (b *block) mean() time.Duration { return b.total / time.Duration(b.count) }
func (b *block) rate() float64       { return float64(b.count) / b.length.Seconds() }

// doubt is the variance of the mean.
func (b *block) doubt() float64 {
	mean, count := float64(b.mean()), float64(b.count)
	return max(b.squares/count-mean*mean, 0) / count
}

func (b *block) then(next *block) block {
	return block{b.length + next.length, b.count + next.count, b.total + next.total, b.squares + next.squares, min(b.fastest, next.fastest), next.inFlight}
}

// A finding is evidence that requests are queueing for something.
type finding struct {
	kind    findingKind
	before  time.Duration // the latency when it began, if known
	latency time.Duration // what a request starting now would see, if it is a queue
	rate    float64       // of useful completions, a second
	noisy   bool          // chance could have given the rise in latency
}

type findingKind uint8

const (
	nothing findingKind = iota
	mild                // may be a dependency that is slowing but healthy
	brisk               // too fast for that, but may be a mix of work that is settling
	timeouts
	steep
)

// ramp watches for a growing queue: over three blocks in a row, at any time scale,
// latency and the number in flight keep rising while throughput does not. A step
// to a higher latency, or more traffic served as fast, shows no such thing.
type ramp struct {
	began     time.Duration
	window    block
	late      int
	lateTotal time.Duration

	history [scales]struct {
		blocks [3]block // the newest last
		seen   int
	}
}

// add notes a request that finished, late if its client had given up.
func (r *ramp) add(now, latency time.Duration, late bool, inFlight int) finding {
	w := &r.window
	if w.count == 0 || latency < w.fastest {
		w.fastest = latency
	}
	w.count++
	w.total += latency
	w.squares += float64(latency) * float64(latency)
	if late {
		r.late++
		r.lateTotal += latency
	}
	// Under a surge, each sample waited for lets in many more requests.
	surging := r.late == 0 && w.count >= windowSamples/2 && inFlight-r.history[0].blocks[2].inFlight > surge*w.count
	if w.count < windowSamples && !surging || now-r.began < windowLength {
		return finding{}
	}
	return r.closeWindow(now, inFlight)
}

func (r *ramp) closeWindow(now time.Duration, inFlight int) finding {
	b := r.window
	b.length, b.inFlight = now-r.began, inFlight
	found := r.timedOut(&b)
	r.began, r.window, r.late, r.lateTotal = now, block{}, 0, 0

	// Like the digits of a counter, two blocks at one scale make one at the next.
	latest := b.mean() // of the second half of the newest block
	for scale := range r.history {
		h := &r.history[scale]
		h.blocks = [3]block{h.blocks[1], h.blocks[2], b}
		if h.seen++; h.seen >= 3 {
			if f := judge(&h.blocks[0], &h.blocks[1], &h.blocks[2]); f.kind > found.kind && (scale == 0 || stillRising(&h.blocks, latest)) {
				found = f
			}
		}
		if h.seen%2 == 1 {
			break
		}
		b, latest = h.blocks[1].then(&h.blocks[2]), b.mean()
	}
	return found
}

func judge(a, b, c *block) finding {
	first, second := b.mean()-a.mean(), c.mean()-b.mean()
	if first < minRise || second < max(minRise, first/2) || first+second < min(a.mean(), 2*mildRise) || c.rate() > 1.25*b.rate() ||
		!grew(a.inFlight, b.inFlight) || !grew(b.inFlight, c.inFlight) {
		return finding{}
	}
	slope := float64(second) / float64(b.length+c.length) * 2
	bc := b.then(c)
	f := finding{before: a.mean(), rate: max(bc.rate(), c.rate()), noisy: float64(first+second) < 4*math.Sqrt(a.doubt()+c.doubt())}
	f.latency = time.Duration(float64(c.inFlight) / f.rate * float64(time.Second))
	// In a first-come queue even the fastest request waits. In any other, only
	// arrivals far beyond the completions leave no doubt.
	switch {
	case slope > steepSlope && c.fastest > a.fastest+second/2, c.inFlight-a.inFlight > 2*bc.count:
		f.kind = steep
	case first+second < mildRise:
	case c.inFlight-a.inFlight > bc.count/3:
		f.kind = brisk
	default:
		f.kind = mild
	}
	return f
}

// stillRising tells a ramp from one that ended during the newest block.
func stillRising(blocks *[3]block, latest time.Duration) bool {
	return latest-blocks[2].mean() > (blocks[2].mean()-blocks[1].mean())/8
}

// grew reports a rise well beyond the noise of random arrivals.
func grew(from, to int) bool { return float64(to-from) > 1.5*math.Sqrt(float64(from))+2 }

// timedOut finds a queue that has stopped growing because clients give up. Those
// served must have been about as slow, or anyone could fake it by leaving.
func (r *ramp) timedOut(b *block) finding {
	served := b.count - r.late
	if r.late*4 < b.count || b.inFlight <= minLimit {
		return finding{}
	}
	patience := r.lateTotal / time.Duration(r.late)
	if served > 0 {
		if mean := (b.total - r.lateTotal) / time.Duration(served); mean < patience*2/3 || mean > patience*3/2 {
			return finding{}
		}
	}
	return finding{kind: timeouts, latency: b.mean(), rate: b.rate() * float64(served) / float64(b.count)}
}
