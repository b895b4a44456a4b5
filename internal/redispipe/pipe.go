// Package redispipe runs Lua scripts on a caller's go-redis client, with promises
// that the client's default options do not make:
//
//   - A call returns within the timeout, even if Redis hangs. A distant server is
//     also allowed the round trips that connecting takes. A process that is short of
//     CPU, and so may only have left the reply unread, gets up to five more timeouts.
//   - A connection that was closed while idle fails no call.
//   - A script never runs twice for one call.
//   - Concurrent calls share round trips, and a lone call waits for none.
//   - Once a server has failed, calls to it fail at once until it works again.
//     Other shards are not affected.
//
// Every key must contain a hash tag.
package redispipe

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// ErrClosed is the error of a call on a closed pipe.
var ErrClosed = errors.New("closed")

// Pipe sends calls to Redis. It is safe for concurrent use.
type Pipe struct {
	client  redis.UniversalClient
	bounded *redis.Client // client, with deadlines applied to its sockets, where that can be had
	timeout time.Duration
	prefix  string
	start   time.Time

	setupTrips    int
	sharded       bool        // the client spreads keys over servers
	needsReceipts atomic.Bool // the client may not notice that an idle connection is closed

	tolerated []string // how the errors begin that are no outage

	oneSlot  atomic.Bool             // a script may touch any keys
	slots    atomic.Pointer[slotMap] // nil until a cluster has told them
	routable atomic.Bool             // the cluster client has its own map, so asking it does not block
	remap    chan struct{}
	direct   *lane    // for keys with no shard of their own
	shards   sync.Map // address to *lane

	idle   chan errand // hands work to a parked sender
	parked atomic.Int32
	failed chan struct{}

	open  context.Context
	close context.CancelFunc
}

// New returns a pipe that writes its own keys under prefix. It does not wait for
// Redis. An error that begins with one of tolerated fails only its own call.
func New(client redis.UniversalClient, timeout time.Duration, prefix string, tolerated ...string) *Pipe {
	p := &Pipe{
		client:     client,
		timeout:    timeout,
		prefix:     prefix,
		start:      time.Now(),
		setupTrips: setupTrips + discoveryTrips,
		tolerated:  append([]string{"WRONGTYPE"}, tolerated...), // a fault of one key
		remap:      make(chan struct{}, 1),
		idle:       make(chan errand),
		failed:     make(chan struct{}, 1),
	}
	p.open, p.close = context.WithCancel(context.Background())
	p.direct = newLane(p)
	switch client := client.(type) {
	case *redis.Client:
		p.oneSlot.Store(true)
		p.needsReceipts.Store(client.Options().TLSConfig != nil)
		if client.Options().Addr != sentinelAddr {
			p.setupTrips = setupTrips
		}
		// The clone shares the pool, but has its own copy of the options.
		p.bounded = client.WithTimeout(p.allowance(nearby))
		p.bounded.Options().ContextTimeoutEnabled = true
	case *redis.ClusterClient:
		p.sharded = true
		p.needsReceipts.Store(client.Options().TLSConfig != nil)
		go p.followSlots(client)
	case *redis.Ring:
		p.sharded = true
		p.needsReceipts.Store(client.Options().TLSConfig != nil)
	}
	return p
}

// sentinelAddr is the Addr of a client that asks sentinels for its server.
const sentinelAddr = "FailoverClient"

// Close stops the pipe's goroutines, and leaves the client open. One that is
// waiting on a hung server ends when the client gives up.
func (p *Pipe) Close() { p.close() }

// OneSlot reports whether keys with different hash tags may go in one call.
func (p *Pipe) OneSlot() bool { return p.oneSlot.Load() }

// Failed receives a value soon after a server starts to fail.
func (p *Pipe) Failed() <-chan struct{} { return p.failed }

// Outage returns the error of some server that is failing, or nil.
func (p *Pipe) Outage() error {
	err := p.direct.outage()
	for _, shard := range p.shards.Range {
		if err == nil {
			err = shard.(*lane).outage()
		}
	}
	return err
}

// Run calls a script and returns its reply. The keys must share a hash tag.
// Cancelling ctx ends the wait but not the call, and is no fault of the server.
func (p *Pipe) Run(ctx context.Context, script *Script, keys []string, args ...any) (*redis.Cmd, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	pending := p.laneFor(keys[0]).enqueue(len(keys), func(b *batch) Pending {
		return Pending{call: b.add(&call{script: script, keys: keys, args: args})}
	})
	if err := pending.await(ctx); err != nil {
		return nil, err
	}
	return pending.call.reply, nil
}

// Join starts a call that may be merged with others to the same script. The
// script receives all of their keys, and their inputs end to end as its first
// argument. It has a second argument only if two calls share a key. It returns
// their outputs end to end; this call's has size bytes. Join keeps neither slice.
func (p *Pipe) Join(script *Script, keys []string, input []byte, size int) Pending {
	pending := p.laneFor(keys[0]).enqueue(len(keys), func(b *batch) Pending {
		c := b.joint
		if c == nil || c.script != script || !p.OneSlot() {
			c = b.add(&call{script: script})
			if p.OneSlot() { // likely to be as large as the last
				expected := max(b.lane.lastSent, len(keys))
				c.keys, c.input = make([]string, 0, expected), make([]byte, 0, expected*len(input)/len(keys))
			}
			b.joint = c
		}
		for _, key := range keys {
			c.repeats = c.repeats || slices.Contains(c.keys, key)
		}
		c.keys, c.input = append(c.keys, keys...), append(c.input, input...)
		c.size += size
		return Pending{call: c, from: c.size - size, to: c.size}
	})
	if pending.shift.lane != nil && !p.OneSlot() {
		pending.shift.handOver() // the caller may first wait for another shard
		pending.shift = shift{}
	}
	return pending
}

// Merge is Join for a script whose calls all have the same keys, which it receives
// once. Its arguments are each call's blob that is not empty, and then the inputs: Lua
// would copy a blob again to cut it out of them. Merge keeps keys, but not input.
func (p *Pipe) Merge(script *Script, keys []string, blob string, input []byte, size int) Pending {
	return p.laneFor(keys[0]).enqueue(1+(len(blob)+len(input))/bytesPerKey, func(b *batch) Pending {
		i := slices.IndexFunc(b.calls, func(c *call) bool { return c.script == script && c.keys[0] == keys[0] })
		if i < 0 {
			i = len(b.calls)
			b.add(&call{script: script, keys: keys})
		}
		c := b.calls[i]
		if blob != "" {
			c.args = append(c.args, blob)
		}
		c.input, c.size = append(c.input, input...), c.size+size
		return Pending{call: c, from: c.size - size, to: c.size}
	})
}

func (p *Pipe) tolerates(err error) bool {
	return err == nil || slices.ContainsFunc(p.tolerated, func(prefix string) bool { return redis.HasErrorPrefix(err, prefix) })
}

// laneFor returns the lane of the server that holds key.
func (p *Pipe) laneFor(key string) *lane {
	var found *lane // stays nil if the key cannot be routed now
	if slots := p.slots.Load(); slots != nil {
		found = slots[slotOf(key)]
	} else if p.routable.Load() {
		if shard, err := p.client.(*redis.ClusterClient).MasterForKey(p.open, key); err == nil {
			found = p.shard(shard.Options().Addr)
		}
	} else if ring, ok := p.client.(*redis.Ring); ok {
		if shard, err := ring.GetShardClientForKey(key); err == nil {
			found = p.shard(shard.Options().Addr)
		}
	}
	return cmp.Or(found, p.direct)
}

func (p *Pipe) shard(addr string) *lane {
	found, ok := p.shards.Load(addr)
	if !ok {
		found, _ = p.shards.LoadOrStore(addr, newLane(p))
	}
	return found.(*lane)
}

// Tag returns the hash tag of key, braces included.
func Tag(key string) string {
	start := strings.IndexByte(key, '{')
	return key[start : start+strings.IndexByte(key[start:], '}')+1]
}
