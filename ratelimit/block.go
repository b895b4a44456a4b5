package ratelimit

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scupper-go/scupper/internal/digest"
	"github.com/scupper-go/scupper/store"
)

// blocks is when each blocked key may return, by its hash.
type blocks struct {
	until sync.Map // blockedHash to time.Time
	count atomic.Int64

	changing sync.Mutex
	pruned   time.Time
}

type blockedHash [digest.Len]byte

// Block refuses a key under every rule, in this process, for a time. The key is as in
// [Claim]. A time of zero lifts the block. At most [store.MaxBlocks] can be in force.
func (l *Limiter) Block(key string, d time.Duration) error { return l.BlockHash(digest.Of(key), d) }

// BlockHash is [Limiter.Block] given [keyfunc.Hash] of the key, so that a block can be
// passed around without the key. A key that is itself a hash is hashed again.
func (l *Limiter) BlockHash(hash string, d time.Duration) error {
	if len(hash) != digest.Len {
		return fmt.Errorf("ratelimit: BlockHash needs keyfunc.Hash of the key, which has %d bytes and not %d", digest.Len, len(hash))
	}
	b, id, now := &l.blocks, blockedHash([]byte(hash)), time.Now()
	b.changing.Lock()
	defer b.changing.Unlock()
	b.prune(now)
	switch _, known := b.until.Load(id); {
	case d <= 0:
		b.lift(id)
		return nil
	case known:
	case b.count.Load() >= store.MaxBlocks:
		return fmt.Errorf("ratelimit: %s already blocks %d keys", l.base.Name, store.MaxBlocks)
	default:
		b.count.Add(1)
	}
	b.until.Store(id, now.Add(d))
	return nil
}

// prune drops the blocks that have ended. It looks at them all, so it runs at most once a second.
func (b *blocks) prune(now time.Time) {
	if now.Sub(b.pruned) < time.Second {
		return
	}
	b.pruned = now
	for id, until := range b.until.Range {
		if !until.(time.Time).After(now) {
			b.lift(id.(blockedHash))
		}
	}
}

func (b *blocks) lift(id blockedHash) {
	if _, known := b.until.LoadAndDelete(id); known {
		b.count.Add(-1)
	}
}

// any reports whether some key may be blocked.
func (b *blocks) any() bool { return b.count.Load() > 0 }

// left returns how much longer a key is blocked for, which is not positive if it is not.
func (b *blocks) left(key string) time.Duration {
	if b.any() {
		var id blockedHash
		digest.Append(id[:0], key)
		if until, found := b.until.Load(id); found {
			return time.Until(until.(time.Time))
		}
	}
	return 0
}
