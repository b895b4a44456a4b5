package bulkhead

import (
	"slices"
	"sort"

	"github.com/scupper-go/scupper"
)

// displaceRivals bounds the search for someone to displace, since a flood makes one
// for every refusal.
const displaceRivals = 32

// queue is those who wait: the highest priority first, then the oldest.
type queue []*waiter

type waiter struct {
	compartment *compartment
	priority    scupper.Priority
	decided     chan struct{}
	admitted    bool
}

// join adds w, and reports whether there was room or someone to displace.
func (q *queue) join(w *waiter, capacity int, p *places) bool {
	if len(*q) >= capacity && !q.displace(w, p) {
		return false
	}
	*q = slices.Insert(*q, sort.Search(len(*q), func(i int) bool { return (*q)[i].priority < w.priority }), w)
	if w.compartment != nil {
		w.compartment.waiting++
	}
	return true
}

// displace turns away the newest waiter of a lower priority than w, or of the same
// and a longer queue. So one stuck compartment cannot keep the whole queue.
func (q *queue) displace(w *waiter, p *places) bool {
	for i := len(*q) - 1; i >= max(0, len(*q)-displaceRivals); i-- {
		other := (*q)[i]
		if other.priority < w.priority || other.priority == w.priority && w.compartment != nil && other.compartment.waiting > w.compartment.waiting+1 {
			q.remove(i)
			if other.compartment != w.compartment {
				p.tidy(other.compartment)
			}
			return true
		}
	}
	return false
}

// admit starts as many as there are places for. Those within their guaranteed
// share go before those who would borrow.
func (q *queue) admit(p *places) {
	for _, borrowing := range [...]bool{false, true} {
		for i := 0; i < len(*q) && p.inFlight < p.MaxConcurrent && (borrowing || p.Guaranteed > 0); {
			w := (*q)[i]
			if !p.allows(w.compartment, 0) || !borrowing && w.compartment.inFlight >= p.Guaranteed {
				i++
				continue
			}
			w.admitted = true
			p.add(w.compartment, 1)
			q.remove(i)
		}
	}
}

// leave removes w if it is still waiting.
func (q *queue) leave(w *waiter, p *places) {
	if i := slices.Index(*q, w); i >= 0 {
		q.remove(i)
		p.tidy(w.compartment)
	}
}

func (q *queue) remove(i int) {
	w := (*q)[i]
	*q = slices.Delete(*q, i, i+1)
	if w.compartment != nil {
		w.compartment.waiting--
	}
	close(w.decided)
}
