package redispipe

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

const (
	// maxSenders lets the server run one batch while another is on the wire.
	// More would only make the batches smaller.
	maxSenders = 2

	// fullBatch is the number of keys at which a batch takes no more calls. It
	// keeps one script from holding up the server for a millisecond.
	fullBatch = 128

	// maxParked is how many senders wait for more work. A new goroutine would
	// have to grow its stack on the caller's time.
	maxParked = 8
)

var errDropped = errors.New("not sent, as the call before it failed")

// lane carries the calls to one server.
type lane struct {
	pipe *Pipe
	down atomic.Pointer[error]

	mu      sync.Mutex
	queue   []*batch
	senders int
	era     int // counts outages; the senders of an earlier era may be stuck
}

// shift is a sender's turn at a lane.
type shift struct {
	lane *lane
	era  int
}

// enqueue lets add put a call in the batch that is filling, and sees that a
// sender will take it.
func (l *lane) enqueue(keys int, add func(*batch) Pending) Pending {
	if l.pipe.open.Err() != nil {
		return Pending{err: ErrClosed}
	}
	l.mu.Lock()
	if err := l.outage(); err != nil {
		l.mu.Unlock()
		return Pending{err: err}
	}
	fresh := len(l.queue) == 0 || l.queue[len(l.queue)-1].keys >= fullBatch
	if fresh {
		b := &batch{lane: l, era: l.era}
		b.ctx, b.finish = context.WithTimeout(context.Background(), l.pipe.timeout)
		l.queue = append(l.queue, b)
	}
	b := l.queue[len(l.queue)-1]
	b.keys += keys
	pending := add(b)
	pending.batch = b
	hire := fresh && l.senders < maxSenders
	if hire {
		l.senders++
	}
	l.mu.Unlock()

	if hire {
		select {
		case l.pipe.idle <- shift{l, b.era}:
		default:
			go l.pipe.work(shift{l, b.era})
		}
	}
	return pending
}

// work is a sender: it empties a lane, then waits to be given another.
func (p *Pipe) work(s shift) {
	for {
		for b := s.next(); b != nil; b = s.next() {
			b.deliver()
		}
		if p.parked.Add(1) > maxParked {
			p.parked.Add(-1)
			return
		}
		select {
		case s = <-p.idle:
			p.parked.Add(-1)
		case <-p.open.Done():
			return
		}
	}
}

// next takes the oldest batch, or ends the shift.
func (s shift) next() *batch {
	l := s.lane
	l.mu.Lock()
	defer l.mu.Unlock()
	if s.era != l.era {
		return nil
	}
	if len(l.queue) == 0 {
		l.senders--
		return nil
	}
	b := l.queue[0]
	l.queue[0] = nil
	l.queue = l.queue[1:]
	return b
}

func (b *batch) deliver() {
	defer b.finish()
	if b.ctx.Err() != nil {
		return // its callers have been told that it failed
	}
	send(b.ctx, b.lane.pipe.client, b.calls)
	for _, c := range b.calls {
		err := c.err()
		if redis.HasErrorPrefix(err, "CROSSSLOT") {
			b.lane.pipe.oneSlot.Store(false) // a cluster behind one address
		} else if err != nil {
			b.lane.fail(b, err)
		}
	}
	if b.ctx.Err() == nil {
		b.answered.Store(true)
	}
}
