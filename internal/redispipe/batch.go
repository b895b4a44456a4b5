package redispipe

import (
	"context"
	"fmt"
	"sync/atomic"
)

// batch is the calls of one round trip. Its first call starts its clock.
type batch struct {
	lane  *lane
	era   int
	calls []*call
	joint *call // the call that Join extends
	keys  int

	ctx      context.Context // done once the batch is answered, dropped or late
	finish   context.CancelFunc
	answered atomic.Bool // the calls have their replies
}

func (b *batch) add(c *call) *call {
	b.calls = append(b.calls, c)
	return c
}

// Pending is a call that has been queued. Wait must be called.
type Pending struct {
	batch    *batch
	call     *call
	shift    shift // for the caller to start, unless zero
	from, to int   // its part of a joint reply
	err      error // why it was never queued
}

// Wait returns the output of a call started by Join.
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
	if b.answered.Load() {
		return p.call.err()
	}
	if b.ctx.Err() == context.Canceled {
		return errDropped
	}
	// This does not wrap DeadlineExceeded: the deadline was not the caller's.
	err := fmt.Errorf("no answer within %v", b.lane.pipe.timeout)
	b.lane.fail(b, err)
	return err
}
