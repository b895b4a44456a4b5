package bulkhead

import (
	"cmp"
	"slices"
	"sort"
	"sync/atomic"
	"time"

	"github.com/scupper-go/scupper"
)

// displaceRivals bounds the search for someone to displace, since a flood makes one
// for every refusal.
const displaceRivals = 32

// queue is those who wait: the highest rank first, then the oldest.
type queue struct {
	waiters  []*waiter
	occupied atomic.Bool // may be read without the bulkhead's lock
}

type waiter struct {
	account
	owed     bool // it was kept out by a party that holds far more
	priority scupper.Priority
	decided  chan struct{}
	removed  bool
	admitted bool
}

// compare ranks two waiters. Being owed a place counts for more than priority, so that a client
// cannot keep the queue by asking only for what has a high one.
func (w *waiter) compare(other *waiter) int {
	switch {
	case w.owed == other.owed:
		return cmp.Compare(w.priority, other.priority)
	case w.owed:
		return 1
	}
	return -1
}

// join adds w, and reports whether there was room or someone to displace.
func (q *queue) join(w *waiter, capacity int, p *places) bool {
	var displaced *waiter
	if len(q.waiters) >= capacity {
		i := q.rival(w)
		if i < 0 {
			return false
		}
		displaced = q.waiters[i]
		q.remove(i)
	}
	behind := sort.Search(len(q.waiters), func(i int) bool { return q.waiters[i].compare(w) < 0 })
	q.waiters = slices.Insert(q.waiters, behind, w)
	q.occupied.Store(true)
	w.queued(1)
	if displaced != nil {
		p.tidy(&displaced.account)
	}
	return true
}

// rival returns the index of a waiter for w to displace, or -1 if there is none. That is one of the
// lowest rank, if w's is higher or w's party has clearly fewer waiting. The party with most waiting
// loses its newest.
func (q *queue) rival(w *waiter) int {
	last := q.waiters[len(q.waiters)-1]
	rank := w.compare(last)
	if rank < 0 {
		return -1
	}
	first := sort.Search(len(q.waiters), func(i int) bool { return q.waiters[i].compare(last) == 0 })
	stride := 1 + (len(q.waiters)-first)/displaceRivals
	worst := -1
	for i := len(q.waiters) - 1; i >= first; i -= stride {
		other := q.waiters[i]
		if (rank > 0 || w.queuesLess(&other.account)) && (worst < 0 || other.backlog() > q.waiters[worst].backlog()) {
			worst = i
		}
	}
	return worst
}

// admit starts as many as there are places for.
func (q *queue) admit(p *places, now time.Time) {
	for len(q.waiters) > 0 && p.inFlight() < p.MaxConcurrent {
		i := q.next(p, now)
		if i < 0 {
			return
		}
		w := q.waiters[i]
		w.admitted = true
		p.start(&w.account)
		q.remove(i)
	}
}

// next returns the index of the waiter to start, or -1 if none may. Those within their guaranteed
// share go before those who would borrow, and parties of one rank take turns.
func (q *queue) next(p *places, now time.Time) int {
	guaranteed := func(w *waiter) bool { return p.Guaranteed > 0 && w.compartment.inFlight < p.Guaranteed }
	best := -1
	for i, w := range q.waiters {
		if i > 0 && w.account == q.waiters[i-1].account {
			continue
		}
		better := best < 0
		if !better {
			leader := q.waiters[best]
			if guaranteed(w) != guaranteed(leader) {
				better = guaranteed(w)
			} else {
				better = w.compare(leader) == 0 && w.before(&leader.account)
			}
		}
		if better && p.obstacle(&w.account, 0, now) == "" {
			best = i
		}
	}
	return best
}

// leave removes w if it is still waiting.
func (q *queue) leave(w *waiter, p *places) {
	if i := slices.Index(q.waiters, w); i >= 0 {
		q.remove(i)
		p.tidy(&w.account)
	}
}

func (q *queue) remove(i int) {
	w := q.waiters[i]
	q.waiters = slices.Delete(q.waiters, i, i+1)
	q.occupied.Store(len(q.waiters) > 0)
	w.queued(-1)
	w.removed = true
	close(w.decided)
}
