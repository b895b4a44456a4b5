package redispipe

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

// batch is the calls of one round trip. Its first call starts its clock.
type batch struct {
	lane  *lane
	era   int
	calls []*call
	joint *call // the call that Join extends
	keys  int

	// Times are on the pipe's clock.
	due      time.Duration // when it has taken too long, setting up included
	patience time.Duration // how long a command that has been sent may go unanswered
	sent     atomic.Int64  // when the unanswered commands were written, or zero
	took     time.Duration // the last round trip, once the batch is answered

	// These belong to the lane's watchdog.
	reprieves      int
	reprievedUntil time.Duration

	// ctx ends with errAnswered once the calls have their replies, or else with
	// the reason that they have none.
	ctx context.Context
	end context.CancelCauseFunc
}

var errAnswered = errors.New("answered")

// newBatch returns a batch for a server that is roundTrip away.
func newBatch(l *lane, era int, roundTrip time.Duration) *batch {
	p := l.pipe
	b := &batch{lane: l, era: era, due: p.now() + p.allowance(roundTrip), patience: p.timeout + roundTrip}
	if l == p.direct && p.sharded { // one server may have been written to while another is being dialed
		b.patience = p.allowance(roundTrip)
	}
	b.ctx, b.end = context.WithCancelCause(context.Background())
	return b
}

func (b *batch) add(c *call) *call {
	c.batch = b
	b.calls = append(b.calls, c)
	return c
}

func (b *batch) finished() bool { return b.ctx.Err() != nil }

func (b *batch) sentAt() time.Duration { return time.Duration(b.sent.Load()) }

// tag returns a hash tag that leads to the batch's server.
func (b *batch) tag() string { return Tag(b.calls[0].keys[0]) }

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
