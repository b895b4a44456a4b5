package redispipe

import (
	"context"
	"slices"

	"github.com/redis/go-redis/v9"
)

// send makes the batch's calls, normally in one round trip. A call is sent again only
// if it is known not to have run: the server lacks its script, or never received it.
func (b *batch) send(ctx context.Context, client redis.UniversalClient) {
	r := b.lane.receiptFor(b)
	calls := b.calls
	for range maxBrokenConnections {
		b.exchange(ctx, client, calls, r)
		switch {
		case slices.ContainsFunc(calls, (*call).connected):
			calls = needingSource(calls)
		case r == nil:
			b.lane.pipe.needsReceipts.Store(true) // a dialer or a proxy may hide closes as TLS does
			return
		case !r.missing(ctx, client):
			return
		}
		if len(calls) == 0 || b.finished() {
			break
		}
	}
	// A command that went unanswered may yet write its number over a later one.
	if r != nil && b.calls[0].reply.Err() == nil {
		b.lane.receipts.Put(r)
	}
}

// connected reports whether c's connection lasted.
func (c *call) connected() bool {
	err := c.reply.Err()
	return err == nil || !broken(err)
}

// needingSource returns the calls whose script the server lacks, ready to be sent again.
func needingSource(calls []*call) (again []*call) {
	for _, c := range calls {
		if err := c.reply.Err(); err != nil && !c.withSource && redis.HasErrorPrefix(err, "NOSCRIPT") {
			c.withSource = true
			again = append(again, c)
		}
	}
	return again
}

// exchange is one round trip, with a receipt unless r is nil. It leaves each call's
// outcome, error or not, in its reply.
func (b *batch) exchange(ctx context.Context, client redis.UniversalClient, calls []*call, r *receipt) {
	var err error
	if len(calls) == 1 && r == nil {
		err = client.Process(ctx, calls[0].command(ctx))
	} else {
		pipeline := client.Pipeline()
		if r != nil {
			_ = pipeline.Process(ctx, r.command(ctx)) // only queues
		}
		for _, c := range calls {
			_ = pipeline.Process(ctx, c.command(ctx))
		}
		_, err = pipeline.Exec(ctx)
	}
	for _, c := range calls {
		if err != nil && c.reply.Err() == nil && c.reply.Val() == nil {
			c.reply.SetErr(err)
		}
	}
	if sent := b.sentAt(); sent != 0 && calls[0].reply.Err() == nil {
		b.took = b.lane.pipe.now() - sent
		b.lane.measured(b.took)
	}
	b.sent.Store(0)
}
