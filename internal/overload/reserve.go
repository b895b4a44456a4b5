package overload

import (
	"math"
	"time"

	"github.com/scupper-go/scupper/internal/backoff"
)

const (
	// leastShare is the least of the pool that the gated routes are left with. It bounds
	// what is lost if the favoured were slow for some other reason.
	leastShare = 0.7

	// A reserve stands for shortestLife, in case it was a mistake, and four times as long each
	// time that it is needed again. Then the limit creeps into it, by gentleRaise a reading.
	shortestLife, longestLife, gentleRaise = 2 * time.Second, 30 * time.Second, 1.2

	// busyMemory keeps one bad reading from shrinking the pool's estimate by much.
	busyMemory = 0.8
)

// reserve keeps the limit just under the size of the pool while the favoured share it.
// The short queue that keeps a pool busy is a long one to work much quicker than the
// flood's.
type reserve struct {
	// busy is the most work seen done, as the size of the limit over the slowness.
	busy float64
	full bool // and the pool could do no more

	roof   float64       // zero if there has been no call for one
	since  time.Duration // requests that started before say nothing of the present limit
	until  time.Duration
	made   int
	heldUp int // requests in a row
}

// read notes a reading of the limit. One with a queue in it shows the whole pool, unless
// it is the first, which meets what is left of the backlog.
func (r *reserve) read(size, slowness float64, queued bool) {
	if queued {
		r.busy, r.full = r.busy*busyMemory, r.busy > 0
	}
	r.busy = max(r.busy, size/slowness)
}

// raise returns the most that the limit may be raised to.
func (r *reserve) raise(now time.Duration, from, to float64) float64 {
	switch {
	case r.roof == 0:
		return to
	case now < r.until:
		return min(to, r.roof)
	case from > 2*r.roof: // the pool is not what it was
		r.roof = 0
	}
	return min(to, max(r.roof, from+1, from*gentleRaise))
}

// headroom is the places beyond the limit that the favoured may take.
func (r *reserve) headroom() int { return int(math.Ceil(r.roof / 8)) }

// settling reports whether t may have met the queue that the reserve was made to end.
func (r *reserve) settling(t *Ticket) bool { return r.roof > 0 && t.started < r.since+time.Second }

// probed reports whether the limit is creeping into the reserve.
func (r *reserve) probed(now time.Duration) bool { return r.roof > 0 && now >= r.until }

// favour notes the latency of a request that the reserve is for, and makes room if two in a row have been
// held up by no more than the limit's queue can explain.
func (l *limit) favour(t *Ticket, now time.Duration) {
	r, latency := &l.reserve, now-t.started
	switch {
	case l.stalled || t.started < r.since || latency > t.route.usual+3*l.latency:
		return
	case !t.route.heldUp(latency):
		r.heldUp = 0
		return
	}
	if r.heldUp++; r.heldUp < 2 || r.busy == 0 || r.roof == 0 && !r.full {
		return
	}
	pool, tooMany := r.busy*l.base, math.Round(l.size)
	if r.full {
		tooMany = min(tooMany, math.Ceil(pool))
	}
	if now < r.until && r.roof <= leastShare*pool { // they are slow for some other reason
		*r = reserve{since: now + longestLife}
		return
	}
	r.roof = max(tooMany-max(1, pool/10), leastShare*pool)
	r.since, r.until, r.heldUp = now, now+backoff.Doubled(shortestLife, longestLife, 2*r.made), 0
	r.made++
	if r.roof < l.size {
		l.cut, l.probing = experiment{}, false
		l.resize(r.roof)
	}
}
