package admin

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/scupper-go/scupper/internal/blocklist"
	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/store"
)

const (
	// maxListedBlocks is how many blocks the state lists.
	maxListedBlocks = 100

	// maxLoggedBlocks is how many blocks that change together are logged one by one.
	maxLoggedBlocks = 20

	// maxBlockSwitches leaves room for other settings in a store that has only switches.
	maxBlockSwitches = store.MaxSwitches * 7 / 8

	blocked = "blocked"
)

// blocks follows a store's blocks and hands them to the limiters. Unlike settings, they
// can be very many, so only those that change are touched.
type blocks struct {
	store store.Blocks // nil if blocks are settings like any other

	mu       sync.Mutex
	cursor   uint64
	byID     map[blocklist.ID]*list.Element
	recent   list.List // of store.Block, the last changed first
	firstEnd time.Time // no block ends before it
	pruned   time.Time
}

func blockSetting(b store.Block) setting {
	return setting{actionBlock, b.Guard, b.Hash, blocked, b.Expires}
}

// putBlock makes a block, or with no value lifts it. If the store fails, the change holds
// in this process until it is next made anywhere.
func (c *Console) putBlock(ctx context.Context, change setting, d time.Duration) error {
	b := &c.blocks
	if b.store == nil {
		return c.putBlockSwitch(ctx, change, d)
	}
	if change.Value == "" {
		d = 0
	}
	if err := store.CheckBlock(change.Guard, change.Subject, d); err != nil {
		return invalid("%v", err)
	}
	err := b.store.PutBlock(ctx, change.Guard, change.Subject, d)
	c.followBlocks()
	if err == nil {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if errors.Is(err, store.ErrFull) || d > 0 && len(b.byID) >= store.MaxBlocks {
		return fmt.Errorf("nothing was changed: %w", err)
	}
	c.applyBlocks([]store.Block{{Guard: change.Guard, Hash: change.Subject, Expires: time.Now().Add(d)}})
	return fmt.Errorf("changed in this process only: %w", err)
}

func (c *Console) putBlockSwitch(ctx context.Context, change setting, d time.Duration) error {
	switches, count := c.settings.store.Snapshot(), 0
	for range switches.All() {
		count++
	}
	if _, known := switches.Get(change.name()); !known && change.Value != "" && count >= maxBlockSwitches {
		return fmt.Errorf("nothing was changed: %w: a Store without store.Blocks takes blocks only up to %d switches", store.ErrFull, maxBlockSwitches)
	}
	return c.put(ctx, change, d)
}

// followBlocks applies what has changed in the store, and drops the blocks that have ended.
func (c *Console) followBlocks() {
	b := &c.blocks
	if b.store == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	var changed []store.Block
	changed, b.cursor = b.store.BlocksSince(b.cursor)
	c.applyBlocks(changed)
	c.applyBlocks(b.ended(time.Now()))
}

// ended returns the blocks whose time is up. It looks at them all, so at most once a second.
func (b *blocks) ended(now time.Time) (ended []store.Block) {
	if now.Before(b.firstEnd) || now.Sub(b.pruned) < time.Second {
		return nil
	}
	b.pruned, b.firstEnd = now, now.Add(store.MaxTTL)
	for e := b.recent.Front(); e != nil; e = e.Next() {
		if block := e.Value.(store.Block); !block.Expires.After(now) {
			ended = append(ended, block)
		} else if block.Expires.Before(b.firstEnd) {
			b.firstEnd = block.Expires
		}
	}
	return ended
}

// applyBlocks records changes and tells the limiters. The caller holds the lock.
func (c *Console) applyBlocks(changed []store.Block) {
	b := &c.blocks
	for _, block := range changed {
		id, left := blocklist.ID{Guard: block.Guard, Hash: block.Hash}, time.Until(block.Expires)
		old, known := b.byID[id]
		if !known && left <= 0 {
			continue
		}
		if known {
			b.recent.Remove(old)
			delete(b.byID, id)
		}
		message := "scupper: a setting ended"
		if left > 0 {
			message = "scupper: a setting took effect"
			b.byID[id] = b.recent.PushFront(block)
			if block.Expires.Before(b.firstEnd) {
				b.firstEnd = block.Expires
			}
		}
		if c.enforce(c.member(block.Guard), block.Hash, left) && len(changed) <= maxLoggedBlocks {
			c.logSetting(message, blockSetting(block))
		}
	}
	if len(changed) > maxLoggedBlocks {
		c.logger.Info("scupper: blocks changed", "changes", len(changed), "blocks", len(b.byID))
	}
}

// enforce blocks a client if the member is a limiter, and reports whether it did.
func (c *Console) enforce(m *member, hash string, d time.Duration) bool {
	if m == nil {
		return false
	}
	limiter, ok := m.guard.(*ratelimit.Limiter)
	if !ok {
		return false
	}
	err := limiter.BlockHash(hash, d)
	if err != nil {
		c.logger.Warn("scupper: a setting failed", "action", actionBlock, "guard", m.name, "error", err)
	}
	return err == nil
}

// resetBlocks gives a guard its blocks if it has been added, and lifts them if it has been removed.
func (c *Console) resetBlocks(m *member) {
	b := &c.blocks
	b.mu.Lock()
	defer b.mu.Unlock()
	added := c.member(m.name) == m
	for id, e := range b.byID {
		if id.Guard == m.name && added {
			c.enforce(m, id.Hash, time.Until(e.Value.(store.Block).Expires))
		} else if id.Guard == m.name {
			c.enforce(m, id.Hash, 0)
		}
	}
}

// inForce returns the settings to show, which include only the latest blocks, and the
// number of blocks.
func (c *Console) inForce() (listed []setting, blockCount int) {
	listed = []setting{}
	for _, s := range c.settings.inForce() {
		if s.Action == actionBlock {
			blockCount++
		}
		if s.Action != actionBlock || blockCount <= maxListedBlocks {
			listed = append(listed, s)
		}
	}
	b := &c.blocks
	b.mu.Lock()
	defer b.mu.Unlock()
	full := len(listed) + maxListedBlocks
	for e := b.recent.Front(); e != nil && len(listed) < full; e = e.Next() {
		if block := e.Value.(store.Block); c.member(block.Guard) != nil && time.Until(block.Expires) > 0 {
			listed = append(listed, blockSetting(block))
		}
	}
	return listed, blockCount + len(b.byID)
}
