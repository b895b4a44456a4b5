package redispipe

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/redis/go-redis/v9"
)

// maxParked is how many senders wait for more work. A new goroutine would have to
// grow its stack on the caller's time.
const maxParked = 8

// nearby is the round trip beyond which handing a batch to a sender costs nothing to speak of.
const nearby = time.Millisecond

// start begins the shift of a caller whose call is in mine.
//
// A goroutine normally does the sending, so that the caller can stop waiting. But
// two hand-overs add half to a round trip on a fast network, so a lone caller
// sends for itself if the socket's own timeout is all that it needs.
func (s shift) start(ctx context.Context, mine *batch) {
	l := s.lane
	if l.pipe.bounded == nil || ctx.Done() != nil || !l.warm.Load() || l.roundTrip() > nearby || !s.takeIfAlone(mine) {
		s.handOver()
		return
	}
	defer func() {
		if b := s.next(); b != nil {
			l.pipe.assign(errand{s, b})
		}
	}()
	mine.deliver(socketDeadline{mine.ctx, l.pipe.start.Add(mine.due)}, l.pipe.bounded)
}

// socketDeadline gives go-redis a deadline without the cost of another timer. The
// batch's own ends the context.
type socketDeadline struct {
	context.Context
	at time.Time
}

func (d socketDeadline) Deadline() (time.Time, bool) { return d.at, true }

func (s shift) handOver() { s.lane.pipe.assign(errand{shift: s}) }

// errand is a shift, and perhaps a batch already taken for it.
type errand struct {
	shift
	first *batch
}

func (p *Pipe) assign(e errand) {
	select {
	case p.idle <- e:
	default:
		go p.work(e)
	}
}

// work is a sender: it empties a lane, then waits to be given another.
func (p *Pipe) work(e errand) {
	for {
		if e.first != nil {
			e.first.deliver(e.first.ctx, p.client)
		}
		for b := e.next(); b != nil; b = e.next() {
			b.deliver(b.ctx, p.client)
		}
		if p.parked.Add(1) > maxParked {
			p.parked.Add(-1)
			return
		}
		select {
		case e = <-p.idle:
			p.parked.Add(-1)
		case <-p.open.Done():
			return
		}
	}
}

func (b *batch) deliver(ctx context.Context, client redis.UniversalClient) {
	if b.finished() {
		return // its callers have been told that it failed
	}
	b.send(ctx, client)
	worked := true
	for _, c := range b.calls {
		err := c.err()
		worked = worked && err == nil
		switch {
		case b.lane.pipe.tolerates(err):
		case redis.HasErrorPrefix(err, "CROSSSLOT"):
			b.lane.pipe.oneSlot.Store(false) // a cluster behind one address
		case errors.Is(err, os.ErrDeadlineExceeded) && b.lane.pipe.lateFor(b.due):
			// The socket's timeout knows nothing of stalls. The next call will tell.
		default:
			b.lane.fail(b, err)
		}
	}
	b.lane.warm.Store(worked && !b.finished())
	b.end(errAnswered)
}
