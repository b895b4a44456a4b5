package overload

import (
	"math"
	"time"
)

const (
	// calmMemory is how long it takes for a change to become what is usual.
	calmMemory = 10 * time.Second

	// stage is how many seconds a period lasts. It is learnt from a stage later, if there has
	// been no trouble by then, so that the onset of a flood does not become usual.
	stage = 0.5
)

// usual is how a kind behaves in calm times.
type usual struct {
	latency moments
	least   time.Duration // of the first requests
	calm    period        // fades with calmMemory
	learnt  int           // the periods in that
	pending [2]period     // the present one, and the one before
}

// period is the sums over some time.
type period struct {
	troubled                    bool
	latency                     moments
	seconds, arrivals, inFlight float64
}

func (p *period) add(other period) {
	p.troubled = p.troubled || other.troubled
	p.latency.merge(other.latency)
	p.seconds, p.arrivals, p.inFlight = p.seconds+other.seconds, p.arrivals+other.arrivals, p.inFlight+other.inFlight
}

// observe takes what has just happened. The first latencies are learnt at once, unless a queue has inflated them.
// That takes a wide gap, or the quickest of a kind whose latencies vary would pass for its mean.
func (u *usual) observe(p period, quickest time.Duration) {
	if fresh := p.latency; u.latency.count < settled && fresh.count > 0 {
		if p.troubled && 8*fresh.mean() < u.latency.mean() {
			u.latency = fresh
		} else if !p.troubled || u.latency.count == 0 || fresh.mean() < 5*u.latency.mean() {
			u.latency.merge(fresh)
		}
		u.least, p.latency = lesser(u.least, quickest), moments{}
	}
	u.pending[0].add(p)
	if u.pending[0].seconds >= stage {
		u.learn(u.pending[1], u.pending[0].troubled || u.pending[1].troubled)
		u.pending = [2]period{1: u.pending[0]}
	}
}

func (u *usual) learn(p period, troubled bool) {
	if !troubled {
		fade := decayed(1, seconds(p.seconds), calmMemory)
		u.latency.trim(max(u.latency.count*fade, 2*settled))
		u.latency.merge(p.latency)
		u.learnt++
		fade = min(fade, float64(u.learnt)/12) // demand for a new kind is still rising
		u.calm = period{seconds: u.calm.seconds*fade + p.seconds, arrivals: u.calm.arrivals*fade + p.arrivals, inFlight: u.calm.inFlight*fade + p.inFlight}
	} else if p.latency.count >= familiar && p.latency.mean()+2*p.latency.doubt() < u.latency.mean()/2 {
		u.latency = p.latency // what was known had a queue in it
	}
}

// cost returns the seconds that a request takes when it does not queue.
func (u *usual) cost() float64 {
	const least = 1e-5
	switch {
	case u.latency.count == 0:
		return unknownCost
	case u.least > 0 && (u.learnt < 2 || u.latency.count < settled): // it may never have been seen without a queue
		return max(min(u.latency.mean(), 8*u.least.Seconds()), least)
	}
	return max(u.latency.mean(), least)
}

// rate returns the requests that arrive in a second.
func (u *usual) rate() float64 { return u.calm.arrivals / max(u.calm.seconds, stage) }

// predictable reports whether the requests that have finished account for those that are usually in flight.
// If not, the slow ones are yet to be seen.
func (u *usual) predictable() bool {
	return u.calm.inFlight < 1.5*u.calm.arrivals*u.latency.mean()+2*u.calm.seconds
}

// demand is the number of requests that arrived lately, beside the number that would have in calm times.
type demand struct{ now, usual float64 }

func (d *demand) add(other demand) { d.now, d.usual = d.now+other.now, d.usual+other.usual }

// risen reports a rise that may be chance.
func (d demand) risen() bool { return d.now > 1.2*d.usual+math.Sqrt(d.usual) }

// surged reports a rise that is large, and well beyond chance.
func (d demand) surged() bool { return d.now > 1.4*d.usual+2*math.Sqrt(d.usual)+2 }
