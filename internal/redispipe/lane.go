package redispipe

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxSenders keeps the server busy: one batch running, one on the way there
	// and one on the way back.
	maxSenders = 3

	// fullBatch is the number of keys at which a batch takes no more calls. It
	// keeps one script from holding up the server for a millisecond.
	fullBatch = 128

	// bytesPerKey is the input that fills a batch as much as a key does.
	bytesPerKey = 8 << 10

	// worthwhileBatch is where a round trip's fixed cost stops mattering.
	worthwhileBatch = 24
)

// lane carries the calls to one server.
type lane struct {
	pipe *Pipe
	down atomic.Pointer[error]
	warm atomic.Bool // the last round trip worked, so a connection is ready

	distance atomic.Int64 // see roundTrip
	receipts sync.Pool

	mu       sync.Mutex
	queue    []*batch
	senders  int
	lastSent int // keys in the last batch taken
	era      int // counts outages; the senders of an earlier era may be stuck

	tracked      []*batch      // those that may be unfinished
	watching     bool          // the watchdog's timer is set
	stalledUntil time.Duration // until when a delay may be the process's own
}

func newLane(p *Pipe) *lane {
	l := &lane{pipe: p}
	l.distance.Store(int64(farthest))
	return l
}

// shift is a sender's turn at a lane.
type shift struct {
	lane *lane
	era  int
}

// enqueue lets add put a call in the batch that is filling. If the batch needs a
// sender, the result carries a shift that the caller must start.
func (l *lane) enqueue(keys int, add func(*batch) Pending) Pending {
	if l.pipe.open.Err() != nil {
		return Pending{err: ErrClosed}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.outage(); err != nil {
		return Pending{err: err}
	}
	if len(l.queue) == 0 || l.queue[len(l.queue)-1].keys >= fullBatch {
		b := newBatch(l, l.era, l.roundTrip())
		l.queue = append(l.queue, b)
		l.track(b)
	}
	b := l.queue[len(l.queue)-1]
	b.keys += keys
	pending := add(b)
	pending.batch = b
	if l.worthSending(l.senders) {
		l.senders++
		pending.shift = shift{l, l.era}
	}
	return pending
}

// next takes the oldest batch, or ends the shift.
func (s shift) next() *batch {
	l := s.lane
	l.mu.Lock()
	defer l.mu.Unlock()
	if s.era != l.era {
		return nil
	}
	if !l.worthSending(l.senders - 1) {
		l.senders--
		return nil
	}
	return l.take()
}

// takeIfAlone takes b if it is all that the lane has to send.
func (s shift) takeIfAlone(b *batch) bool {
	l := s.lane
	l.mu.Lock()
	defer l.mu.Unlock()
	return s.era == l.era && l.senders == 1 && len(l.queue) == 1 && l.queue[0] == b && l.take() == b
}

func (l *lane) take() *batch {
	b := l.queue[0]
	l.queue, l.lastSent = slices.Delete(l.queue, 0, 1), b.keys
	return b
}

// worthSending reports whether the oldest batch should go now, beside those of
// other senders. It should once it is as large as the one before: under light
// load that is at once, and under heavy load batches do not break into crumbs.
func (l *lane) worthSending(others int) bool {
	return len(l.queue) > 0 && (others == 0 || others < maxSenders && l.queue[0].keys >= min(l.lastSent, worthwhileBatch))
}
