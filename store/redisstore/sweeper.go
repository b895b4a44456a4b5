package redisstore

import (
	"cmp"
	"context"
	_ "embed"
	"log/slog"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

//go:embed evict.lua
var evictSource string

var evictScript = redis.NewScript(evictSource)

const (
	// An eviction compares at least minRivals buckets, if the server has that many.
	minRivals = 128

	// A scan asks for between so many keys: the more, the further a server is over its bound.
	minScan, maxScan = 256, 2048

	// keysPerCommand keeps each read and each deletion short.
	keysPerCommand = 256

	// warnEvery is how often the log says that a server is at its bound.
	warnEvery = 10 * time.Minute
)

// sweeper evicts buckets from one server.
type sweeper struct {
	*evictor
	maxMemory atomic.Int64
	room      atomic.Int64 // for more buckets, when last measured

	mu      sync.Mutex
	running *round // nil between sweeps

	// These belong to the sweep that is running.
	cursor uint64
	warned time.Time
}

// round is one measurement of a server, and the eviction that it calls for.
type round struct {
	made  int64         // the evictor's count, less what the server was over its bound
	began time.Duration // on the store's clock
	done  chan struct{}
}

func (w *sweeper) checkEvery() int64 {
	const replicas = 64 // that can all be just short of a check without filling the room
	return min(max(w.room.Load()/replicas, minCheckEvery), maxCheckEvery)
}

// start begins a sweep unless one is running.
func (w *sweeper) start(server redis.Cmdable) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.running != nil {
		return
	}
	w.running = w.newRound()
	go func() {
		for again := true; again; {
			evicted, err := w.sweep(w.open, server)
			if err != nil {
				w.room.Store(math.MaxInt32) // a failing server holds nobody up
			}
			again = evicted && err == nil
			w.endRound(again)
		}
		w.schedule()
	}()
}

func (w *sweeper) newRound() *round {
	return &round{w.made.Load() + min(w.room.Load(), 0), w.store.now(), make(chan struct{})}
}

func (w *sweeper) endRound(again bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	close(w.running.done)
	w.running = nil
	if again {
		w.running = w.newRound()
	}
}

// await holds a caller until the round ends, if the server is short of room and eviction
// has fallen behind. It waits neither past the caller's timeout nor for a server that hangs.
func (w *sweeper) await(ctx context.Context, began time.Duration) {
	w.mu.Lock()
	r := w.running
	w.mu.Unlock()
	if r == nil || w.made.Load()-r.made < max(maxChecksBehind*minCheckEvery, w.room.Load()/maxChecksBehind) {
		return
	}
	select {
	case <-r.done:
	case <-ctx.Done():
	case <-time.After(min(began, r.began) + w.store.config.Timeout - w.store.now()):
	}
}

// sweep measures the server and, if it has too many buckets, evicts some of a sample.
func (w *sweeper) sweep(ctx context.Context, server redis.Cmdable) (evicted bool, err error) {
	use, err := w.measure(ctx, server)
	if err != nil {
		return false, err
	}
	count, keys, scanned := use.keys, []string(nil), 0 // until a sample says otherwise, every key is a bucket
	over := func() int64 { return count - use.bound(count, w.store.config.MaxKeys) }
	for wrapped := 0; over() > 0 && len(keys) < minRivals && wrapped < 2 && int64(scanned) < use.keys; {
		var page []string
		page, w.cursor, err = server.Scan(ctx, w.cursor, "", min(max(4*-w.room.Load(), minScan), maxScan)).Result()
		if err != nil {
			return false, err
		}
		if w.cursor == 0 {
			wrapped++
		}
		scanned += len(page)
		keys = append(keys, slices.DeleteFunc(page, w.isForeign)...)
		if scanned >= minRivals {
			count = use.keys * int64(len(keys)) / int64(scanned)
		}
	}
	count = min(count, use.keys*int64(len(keys)+1)/int64(scanned+1))
	w.room.Store(-over())
	if over() <= 0 {
		return false, nil
	}
	sample, err := w.read(ctx, server, keys)
	if err != nil {
		return false, err
	}
	bound := count - over()
	victims := chooseVictims(sample, over(), bound)
	if len(victims) == 0 {
		return false, nil
	}
	w.warn("scupper: Redis holds too many buckets, so the least used are evicted; if the clients are real, raise maxmemory or Config.MaxKeys", "bound", bound)
	return true, w.evict(ctx, server, victims)
}

func (w *sweeper) isForeign(key string) bool {
	return !strings.HasPrefix(key, w.store.prefix+bucketKey)
}

func (w *sweeper) measure(ctx context.Context, server redis.Cmdable) (usage, error) {
	pipeline := server.Pipeline()
	size, info := pipeline.DBSize(ctx), pipeline.Info(ctx, "memory")
	_, _ = pipeline.Exec(ctx) // each command has its own error
	if err := size.Err(); err != nil {
		return usage{}, err
	}
	if err := info.Err(); err != nil && w.store.config.MaxKeys == 0 {
		w.warn("scupper: Redis does not tell its memory limit; allow INFO, or set Config.MaxKeys", "error", err)
	}
	field := func(name string) int64 {
		_, rest, _ := strings.Cut(info.Val(), "\n"+name+":")
		text, _, _ := strings.Cut(rest, "\r")
		n, _ := strconv.ParseInt(text, 10, 64) // a missing field is zero
		return n
	}
	use := usage{keys: size.Val(), used: field("used_memory") - field("mem_not_counted_for_evict"), limit: field("maxmemory")}
	w.maxMemory.Store(use.limit)
	return use, nil
}

// perCommand is how many keys one command may name.
func (w *sweeper) perCommand() int {
	if w.store.pipe.OneSlot() {
		return keysPerCommand
	}
	return 1
}

func (w *sweeper) read(ctx context.Context, server redis.Cmdable, keys []string) (sample []storedBucket, err error) {
	pipeline := server.Pipeline()
	now := pipeline.Time(ctx)
	var reads []*redis.SliceCmd
	for some := range slices.Chunk(keys, w.perCommand()) {
		reads = append(reads, pipeline.MGet(ctx, some...))
	}
	_, _ = pipeline.Exec(ctx) // a key whose slot is moving is left out
	for _, read := range reads {
		for i, value := range read.Val() {
			key, _ := read.Args()[1+i].(string)
			if state, _ := value.(string); len(state) == stateSize {
				sample = append(sample, parseBucket(key, state, now.Val()))
			}
		}
	}
	return sample, now.Err()
}

func (w *sweeper) evict(ctx context.Context, server redis.Cmdable, victims []storedBucket) error {
	pipeline := server.Pipeline()
	pipeline.ScriptLoad(ctx, evictSource)
	for some := range slices.Chunk(victims, w.perCommand()) {
		keys, states := make([]string, len(some)), make([]any, len(some))
		for i, b := range some {
			keys[i], states[i] = b.key, b.state
		}
		evictScript.EvalSha(ctx, pipeline, keys, states...)
	}
	_, err := pipeline.Exec(ctx)
	return err
}

func (w *sweeper) warn(message string, args ...any) {
	if time.Since(w.warned) >= warnEvery {
		w.warned = time.Now()
		cmp.Or(w.store.config.Logger, slog.Default()).With("store", w.store.base.Name).Warn(message, args...)
	}
}
