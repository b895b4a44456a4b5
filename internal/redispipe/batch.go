package redispipe

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"
)

// maxReprieves is enough for a sender to get its few turns on a crowded CPU.
const maxReprieves = 5

// batch is the calls of one round trip. Its first call starts its clock.
type batch struct {
	lane  *lane
	era   int
	calls []*call
	joint *call // the call that Join extends
	keys  int

	due   time.Time
	timer atomic.Pointer[time.Timer]

	// ctx ends with errAnswered once the calls have their replies, or else with
	// the reason that they have none.
	ctx context.Context
	end context.CancelCauseFunc
}

var errAnswered = errors.New("answered")

func newBatch(l *lane, era int) *batch {
	b := &batch{lane: l, era: era, due: time.Now().Add(l.pipe.timeout)}
	b.ctx, b.end = context.WithCancelCause(context.Background())
	b.expireAt(b.due, 0)
	return b
}

func (b *batch) add(c *call) *call {
	b.calls = append(b.calls, c)
	return c
}

func (b *batch) finish(cause error) {
	b.end(cause)
	b.timer.Load().Stop()
}

// expireAt fails the batch when it is due, unless the delay may be this process's
// own. A flood or a CPU quota can keep the sender from reading a reply that came
// long ago, and that is the worst moment to give up on a healthy server.
func (b *batch) expireAt(due time.Time, reprieves int) {
	b.timer.Store(time.AfterFunc(time.Until(due), func() {
		runtime.Gosched() // waits as long as the sender has to
		switch timeout := b.lane.pipe.timeout; {
		case b.ctx.Err() != nil:
		case reprieves < maxReprieves && b.stalledSince(due):
			b.expireAt(time.Now().Add(timeout), reprieves+1)
		default:
			// This does not wrap DeadlineExceeded: the deadline was not the caller's.
			err := fmt.Errorf("no answer within %v", timeout)
			b.lane.fail(b, err)
			b.end(err)
		}
	}))
}

// stalledSince reports whether code that was to run at due is running late.
func (b *batch) stalledSince(due time.Time) bool {
	return time.Since(due) > b.lane.pipe.timeout/10
}

// Pending is a call that has been queued. Wait must be called.
type Pending struct {
	batch    *batch
	call     *call
	shift    shift // for the caller to start, unless zero
	from, to int   // its part of a joint reply
	err      error // why it was never queued
}

// Wait returns the output of a call started by Join or Merge.
func (p Pending) Wait(ctx context.Context) (string, error) {
	if err := p.await(ctx); err != nil {
		return "", err
	}
	return p.call.reply.Val().(string)[p.from:p.to], nil
}

func (p Pending) await(ctx context.Context) error {
	if p.err != nil {
		return p.err
	}
	b := p.batch
	if p.shift.lane != nil {
		p.shift.start(ctx, b)
	}
	if cancelled := ctx.Done(); cancelled == nil {
		<-b.ctx.Done()
	} else {
		select {
		case <-b.ctx.Done():
		case <-cancelled:
			return ctx.Err()
		}
	}
	if err := context.Cause(b.ctx); !errors.Is(err, errAnswered) {
		return err
	}
	return p.call.err()
}
