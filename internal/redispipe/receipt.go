package redispipe

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"io"
	"net"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

// receipt tells whether commands reached the server before their connection broke.
//
// go-redis notices that an idle connection has been closed only if it is plain TCP.
// Otherwise the next command fails just as if it had run and its reply were lost. So
// a number is written ahead of the commands, on the same connection. If the server
// does not have the number afterwards, it ran none of them.
//
// A receipt serves one round trip at a time, and a lane reuses it for the next.
type receipt struct {
	key    string
	serial int64
	life   time.Duration
}

// distant is the round trip from which plain TCP needs receipts too, because a command
// is likely to cross the server's close on the way.
const distant = 10 * time.Millisecond

// receiptFor returns a receipt on the server of b, or nil if b is to go without.
func (l *lane) receiptFor(b *batch) *receipt {
	p := l.pipe
	far := l.warm.Load() && l.roundTrip() > distant
	if !p.needsReceipts.Load() && !far || l == p.direct && p.sharded {
		return nil
	}
	r, _ := l.receipts.Get().(*receipt)
	if r == nil || p.laneFor(r.key) != l {
		// It outlives every batch, however often that is reprieved.
		r = &receipt{key: p.prefix + "sent:" + rand.Text() + ":" + b.tag(), life: time.Minute + 2*maxReprieves*p.timeout}
	}
	return r
}

// command writes the next number.
func (r *receipt) command(ctx context.Context) redis.Cmder {
	r.serial++
	return keyed(redis.NewCmd(ctx, "psetex", r.key, Milliseconds(r.life), r.serial), 1)
}

// missing reports whether the server is known not to have had the last number.
func (r *receipt) missing(ctx context.Context, client redis.UniversalClient) bool {
	for range maxBrokenConnections {
		read := redis.NewCmd(ctx, "eval", receiptSource, 1, r.key)
		pipeline := client.Pipeline() // draws on the pool whose connections are in doubt
		_ = pipeline.Process(ctx, keyed(read, 3))
		if _, err := pipeline.Exec(ctx); !broken(err) {
			return err == nil && read.Val() != strconv.FormatInt(r.serial, 10)
		}
	}
	return false
}

//go:embed receipt.lua
var receiptSource string

// maxBrokenConnections is more than a pool is likely to hold. It ends the attempts on
// a server that closes every connection.
const maxBrokenConnections = 256

// broken reports whether err is that of a connection that was open and has been closed.
func broken(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Op != "dial" && !op.Timeout()
	}
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}
