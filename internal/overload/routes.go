package overload

import "time"

const (
	// maxRoutes bounds the table. Further routes share one entry.
	maxRoutes = 512

	// A route's usual and recent latency are means over about this many requests.
	usualSamples, recentSamples = 256, 16

	// fastestMemory is how long a route's best latency is believed. It has to
	// lapse, since requests refused because of it do not correct it.
	fastestMemory = 2 * time.Second
)

// route is what is known of the requests that do one kind of work.
type route struct {
	id       uint64
	gated    bool // subject to the pool gate
	inFlight int

	// A route gated only because it slowed down is let go at paroleAt, to see whether
	// it still is. Each time, it is held twice as long.
	paroleAt  time.Duration
	suspected bool // gated with others, on no evidence of its own
	paroles   int

	lastUsed time.Duration

	// These count the requests that hold a place under the limit, by the
	// generation in which they started. Older ones are written off.
	generation uint32
	young, old int

	samples       int
	harm          int              // during an opening
	calmSamples   int              // those that usual is the mean of
	usual, recent time.Duration    // usual stands still while gated
	earlier       [2]time.Duration // usual, up to one and two seconds ago
	lastShift     time.Duration
	spread        time.Duration // the mean distance from usual
	gap           time.Duration // the recent time between completions
	lastDone      time.Duration

	fastest      [2]fastest // in this period and the one before
	fastestSince time.Duration

	ramp  ramp
	habit habit
}

type fastest struct {
	latency time.Duration
	samples int
}

func (r *route) held() int { return r.young + r.old }

// sample notes a latency. One that may have a queue in it is no measure of what is usual,
// except that with nothing else to go by, the least of them is.
func (r *route) sample(now, latency time.Duration, queued bool) {
	switch r.samples++; {
	case r.gated:
	case queued:
		if r.samples == 1 || r.calmSamples == 0 && latency < r.usual {
			r.usual, r.earlier = latency, [2]time.Duration{latency, latency}
		}
	default:
		if r.calmSamples++; r.samples > 1 {
			r.spread += ((latency - r.usual).Abs() - r.spread) / time.Duration(min(r.samples, usualSamples))
		}
		r.usual += (latency - r.usual) / time.Duration(min(r.samples, usualSamples))
		if r.samples <= windowSamples {
			r.earlier, r.lastShift = [2]time.Duration{r.usual, r.usual}, now
		} else if now-r.lastShift >= time.Second {
			r.earlier, r.lastShift = [2]time.Duration{r.usual, r.earlier[0]}, now
		}
	}
	weight := time.Duration(min(r.samples, recentSamples))
	if r.samples > recentSamples && !r.gated { // so that one outlier does not look like a queue
		latency = min(latency, 4*r.usual+mildRise)
	}
	r.recent += (latency - r.recent) / weight
	r.gap += (now - r.lastDone - r.gap) / weight
	r.lastDone = now
}

// gate puts the route under the pool gate. The queue took time to find, and has
// crept into usual meanwhile.
func (r *route) gate() { r.gated, r.usual = true, min(r.usual, r.earlier[0], r.earlier[1]) }

// ungate takes whatever latency the route has now as its usual.
func (r *route) ungate(now time.Duration) {
	r.gated, r.usual, r.earlier, r.ramp = false, r.recent, [2]time.Duration{r.recent, r.recent}, ramp{began: now}
	r.paroleAt, r.suspected = 0, false
}

// succeeded notes the latency of a request that was answered in time.
func (r *route) succeeded(now, latency time.Duration) {
	if age := now - r.fastestSince; age >= 2*fastestMemory {
		r.fastest, r.fastestSince = [2]fastest{}, now
	} else if age >= fastestMemory {
		r.fastest, r.fastestSince = [2]fastest{1: r.fastest[0]}, now
	}
	f := &r.fastest[0]
	if f.samples++; f.samples == 1 || latency < f.latency {
		f.latency = latency
	}
}

// needs returns the least time in which the route has lately been served, or zero
// if too little is known.
func (r *route) needs(now time.Duration) time.Duration {
	this, last := r.fastest[0], r.fastest[1]
	switch {
	case this.samples+last.samples < windowSamples || now-r.fastestSince >= 2*fastestMemory:
		return 0
	case last.samples == 0:
		return this.latency
	}
	return min(this.latency, last.latency)
}

// rate returns the route's completions a second.
func (r *route) rate(now time.Duration) float64 {
	return 1 / max(r.gap, now-r.lastDone, time.Microsecond).Seconds()
}

// slowed reports whether the route may share a queue that has just been found, which
// began at the given latency.
func (r *route) slowed(before time.Duration) bool {
	if r.samples < recentSamples {
		return r.inFlight > 0 && (r.samples == 0 || r.recent >= before*3/4)
	}
	return r.inFlight > 0 && r.recent > r.usual*5/4+2*time.Millisecond
}

// rising reports whether the route's latency has risen since its fastest answer.
func (r *route) rising() bool { return r.recent > r.fastest[0].latency*9/8+time.Millisecond }

// unhindered reports whether a gated route shows nothing of the queue that the limit keeps.
func (r *route) unhindered() bool { return r.samples > 0 && r.recent <= r.usual*21/20 }

// delayed reports whether a request took longer than the route's mostly do.
func (r *route) delayed(latency time.Duration) bool {
	return latency > r.usual*3/2+2*r.spread+minRise/2
}

// heldUp reports whether a request took far longer than the route's usually do.
func (r *route) heldUp(latency time.Duration) bool {
	leeway := max(r.usual, 4*r.spread)
	if r.calmSamples < windowSamples {
		leeway += 2 * r.usual
	}
	return r.samples > 0 && latency > r.usual+leeway+10*time.Millisecond
}

// congested reports whether the route is plainly in a queue.
func (r *route) congested() bool { return r.recent > 2*r.usual+10*time.Millisecond }

// routes is a bounded table of routes, by a hash of their name.
type routes struct {
	byID map[uint64]*route
	all  []*route
	hand int // where the search for one to evict goes on
}

// overflowID is the entry that routes share when the table is full.
const overflowID = 0

func (t *routes) get(id uint64, now time.Duration) *route {
	r := t.byID[id]
	if r == nil {
		r = t.add(id, now)
	}
	r.lastUsed = now
	return r
}

func (t *routes) add(id uint64, now time.Duration) *route {
	place := len(t.all)
	if place >= maxRoutes {
		if place = t.evict(now); place < 0 {
			id, place = overflowID, len(t.all)
		}
	}
	if r := t.byID[id]; r != nil {
		return r
	}
	r := &route{id: id, lastDone: now, ramp: ramp{began: now}}
	if t.byID[id] = r; place == len(t.all) {
		t.all = append(t.all, r)
	}
	t.all[place] = r
	return r
}

// evict drops the least sampled of the next few routes that nothing refers to. It returns
// its place, or -1 if there is none.
func (t *routes) evict(now time.Duration) int {
	victim := -1
	for range 8 {
		t.hand = (t.hand + 1) % len(t.all)
		r := t.all[t.hand]
		if r.id != overflowID && r.inFlight == 0 && !r.gated && now-r.lastUsed > 2*MaxWait && (victim < 0 || r.samples < t.all[victim].samples) {
			victim = t.hand
		}
	}
	if victim >= 0 {
		delete(t.byID, t.all[victim].id)
	}
	return victim
}
