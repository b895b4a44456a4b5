package redisstore

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// A server is checked after this process has made between so many new buckets:
	// the fewer, the less room the server had.
	minCheckEvery, maxCheckEvery = 64, 4096

	// A caller who makes a new bucket waits for eviction once it is this many
	// checks behind, so that a flood cannot outrun it.
	maxChecksBehind = 8
)

// evictor keeps the number of buckets on each server within its bound. A charge
// does nothing for it in Redis: it counts new buckets here, and every so often
// starts a sweep of each server in the background.
type evictor struct {
	client redis.UniversalClient
	store  *Store
	open   context.Context

	made      atomic.Int64 // buckets that this process may have added
	nextCheck atomic.Int64 // the value of made at which the servers are due
	listing   atomic.Bool  // a goroutine is finding the servers
	sweepers  sync.Map     // address to *sweeper

	// These belong to the background goroutine.
	checked int64 // made at the last check that a poll began
	polls   int
}

// added counts new buckets, and reports whether the servers are being checked.
func (e *evictor) added(buckets int) (due bool) {
	if e.made.Add(int64(buckets)) < e.nextCheck.Load() {
		return false
	}
	e.check()
	return true
}

// await holds a call that began at the given time while eviction is behind.
func (e *evictor) await(ctx context.Context, began time.Duration) {
	for _, found := range e.sweepers.Range {
		found.(*sweeper).await(ctx, began)
	}
}

// poll checks the servers now and then while buckets are made too slowly to do so.
// The first poll always does, to learn their memory limits.
func (e *evictor) poll() {
	const pollsPerCheck = 4
	if made := e.made.Load(); e.polls == 0 || e.polls%pollsPerCheck == 0 && made != e.checked {
		e.checked = made
		e.check()
	}
	e.polls++
}

// check starts a sweep of each server that is not being swept.
func (e *evictor) check() {
	if !e.listing.CompareAndSwap(false, true) {
		return
	}
	go func() { // a cluster client may have to fetch its servers
		defer e.listing.Store(false)
		var current sync.Map
		start := func(_ context.Context, server *redis.Client) error {
			current.Store(server.Options().Addr, true)
			e.sweeperAt(server.Options().Addr).start(server)
			return nil
		}
		var err error
		switch client := e.client.(type) {
		case *redis.ClusterClient:
			err = client.ForEachMaster(e.open, start)
		case *redis.Ring:
			err = client.ForEachShard(e.open, start)
		default:
			e.sweeperAt("").start(client)
			return
		}
		for addr := range e.sweepers.Range {
			if _, still := current.Load(addr); !still && err == nil {
				e.sweepers.Delete(addr)
			}
		}
	}()
}

func (e *evictor) sweeperAt(addr string) *sweeper {
	found, ok := e.sweepers.Load(addr)
	if !ok {
		found, _ = e.sweepers.LoadOrStore(addr, &sweeper{evictor: e})
	}
	return found.(*sweeper)
}

// schedule sets the next check for when the fullest server needs it.
func (e *evictor) schedule() {
	every := int64(maxCheckEvery)
	for _, found := range e.sweepers.Range {
		every = min(every, found.(*sweeper).checkEvery())
	}
	e.nextCheck.Store(e.made.Load() + every)
}

// fitting returns how many things, up to most, the smallest server's memory limit
// allows if each is counted as so many bytes.
func (e *evictor) fitting(most int, bytes int64) int {
	smallest := int64(math.MaxInt64)
	for _, found := range e.sweepers.Range {
		if limit := found.(*sweeper).maxMemory.Load(); limit > 0 {
			smallest = min(smallest, limit)
		}
	}
	return int(min(int64(most), smallest/bytes))
}
