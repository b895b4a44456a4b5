package store

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/scupper-go/scupper/internal/blocklist"
)

type blockTable struct {
	mu   sync.Mutex
	list blocklist.List
}

// PutBlock implements [Blocks]. It returns [ErrFull] if [MaxBlocks] others are kept.
func (m *Memory) PutBlock(_ context.Context, guard, hash string, ttl time.Duration) error {
	if err := CheckBlock(guard, hash, ttl); err != nil {
		return err
	}
	t := &m.blocks
	t.mu.Lock()
	defer t.mu.Unlock()
	id, now := blocklist.ID{Guard: guard, Hash: hash}, time.Now()
	t.list.Prune(now, time.Second)
	if _, known := t.list.Get(id); !known && t.list.Len() >= MaxBlocks {
		return fmt.Errorf("%w: %d blocks are kept", ErrFull, MaxBlocks)
	}
	expires := now.Add(ttl)
	t.list.Merge(blocklist.Entry{ID: id, Version: t.list.Cursor() + 1, Expires: expires, Kept: t.list.KeptUntil(id, expires, now)})
	return nil
}

// BlocksSince implements [Blocks].
func (m *Memory) BlocksSince(cursor uint64) (changed []Block, next uint64) {
	t := &m.blocks
	t.mu.Lock()
	defer t.mu.Unlock()
	for e := range t.list.Since(cursor) {
		changed = append(changed, Block{e.Guard, e.Hash, e.Expires})
	}
	return changed, t.list.Cursor()
}
