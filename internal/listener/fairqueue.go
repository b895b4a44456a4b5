package listener

import (
	"container/list"
	"net/netip"
	"slices"
)

// waiter is a handshake that is waiting for its turn.
type waiter struct {
	conn    *conn
	verdict chan error // has room for one
}

// flow is the waiters of one address, oldest first.
type flow struct {
	waiters []*waiter
	place   *list.Element
}

// fairQueue serves addresses in turn. Under a flood most waiters will give up, so it favours the
// newest: always within an address, and at every other turn among addresses. The zero value is
// empty. It is not safe for concurrent use.
type fairQueue struct {
	flows   map[netip.Addr]*flow
	turns   list.List // of *flow
	longest *flow     // the longest when it last grew
	length  int
	newest  bool // this turn goes to the address that came last
}

func (q *fairQueue) push(w *waiter) {
	if q.flows == nil {
		q.flows = map[netip.Addr]*flow{}
	}
	f := q.flows[w.conn.address]
	if f == nil {
		f = &flow{}
		f.place = q.turns.PushBack(f)
		q.flows[w.conn.address] = f
	}
	f.waiters = append(f.waiters, w)
	q.length++
	if q.longest == nil || len(f.waiters) > len(q.longest.waiters) {
		q.longest = f
	}
}

// pop removes the waiter whose turn it is. The queue must not be empty.
func (q *fairQueue) pop() *waiter {
	place := q.turns.Front()
	if q.newest {
		place = q.turns.Back()
	}
	q.newest = !q.newest
	q.turns.MoveToBack(place)
	f := place.Value.(*flow)
	w := f.waiters[len(f.waiters)-1]
	q.remove(w)
	return w
}

// evict removes the oldest waiter of the address that has most. It must follow a push.
func (q *fairQueue) evict() *waiter {
	w := q.longest.waiters[0]
	q.remove(w)
	return w
}

// remove reports whether w was in the queue.
func (q *fairQueue) remove(w *waiter) bool {
	f := q.flows[w.conn.address]
	if f == nil {
		return false
	}
	i := slices.Index(f.waiters, w)
	if i < 0 {
		return false
	}
	f.waiters = slices.Delete(f.waiters, i, i+1)
	q.length--
	if len(f.waiters) == 0 {
		q.turns.Remove(f.place)
		delete(q.flows, w.conn.address)
	}
	return true
}
