package ratelimit

import (
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scupper-go/scupper/internal/digest"
)

const maxBlocks = 1024

// blocks is when each blocked key may return, by its hash.
type blocks struct {
	changing sync.Mutex
	until    atomic.Pointer[map[string]time.Time] // nil if there are none
}

// Block refuses a key under every rule, in this process, for a time. The key is as in
// [Claim]. A time of zero lifts the block. At most 1,024 can be in force.
func (l *Limiter) Block(key string, d time.Duration) error { return l.BlockHash(digest.Of(key), d) }

// BlockHash is [Limiter.Block] given [keyfunc.Hash] of the key, so that a block can be
// passed around without the key. A key that is itself a hash is hashed again.
func (l *Limiter) BlockHash(hash string, d time.Duration) error {
	if len(hash) != digest.Len {
		return fmt.Errorf("ratelimit: BlockHash needs keyfunc.Hash of the key, which has %d bytes and not %d", digest.Len, len(hash))
	}
	b, now := &l.blocks, time.Now()
	b.changing.Lock()
	defer b.changing.Unlock()
	next := map[string]time.Time{}
	if old := b.until.Load(); old != nil {
		maps.Copy(next, *old)
	}
	next[hash] = now.Add(d)
	maps.DeleteFunc(next, func(_ string, until time.Time) bool { return !until.After(now) })
	switch {
	case len(next) > maxBlocks:
		return fmt.Errorf("ratelimit: %s already blocks %d keys", l.base.Name, maxBlocks)
	case len(next) == 0:
		b.until.Store(nil)
	default:
		b.until.Store(&next)
	}
	return nil
}

// left returns how much longer a key is blocked for, which is not positive if it is not.
func (b *blocks) left(key string) time.Duration {
	if all := b.until.Load(); all != nil {
		var hash [digest.Len]byte
		if until, found := (*all)[string(digest.Append(hash[:0], key))]; found {
			return time.Until(until)
		}
	}
	return 0
}
