package redisstore

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/scupper-go/scupper/internal/blocklist"
	"github.com/scupper-go/scupper/internal/digest"
	"github.com/scupper-go/scupper/internal/redispipe"
	"github.com/scupper-go/scupper/store"
)

//go:embed blocks.lua
var blocksSource string

var blocksScript = redispipe.NewScript(blocksSource)

const (
	// These keep each script to about a millisecond.
	blocksPerRead, blocksPerWrite = 512, 128

	// blockBytes is about what a block takes in Redis.
	blockBytes = 350

	// blockSwitchPrefix begins the name of a switch that is a block. Replicas without
	// [store.Blocks] read and write only those.
	blockSwitchPrefix = "admin:block:"

	// maxCopies is the number of switches up to which a block is copied to one. It leaves
	// those replicas room for their other settings.
	maxCopies = store.MaxSwitches * 3 / 4
)

// blockPage is a reply of the script.
type blockPage struct {
	epoch, head, cursor int64
	entries             []blocklist.Entry
}

func (s *Store) blockKeys() []string {
	key := s.switchesKey() + ":blocks"
	return []string{key, key + ":log", key + ":ends"}
}

func blockName(id blocklist.ID) string { return id.Guard + ":" + id.Hash }

func parseBlockName(name string) (id blocklist.ID, ok bool) {
	colon := len(name) - digest.Len - 1
	if colon < 1 || name[colon] != ':' {
		return id, false
	}
	return blocklist.ID{Guard: name[:colon], Hash: name[colon+1:]}, true
}

// maxBlocks keeps the blocks to half of Redis's memory.
func (s *Store) maxBlocks() int { return s.evictor.fitting(store.MaxBlocks, 2*blockBytes) }

// PutBlock implements [store.Blocks]. Other replicas see the change within a second.
// It returns [store.ErrFull] if there is no room for another block.
func (s *Store) PutBlock(ctx context.Context, guard, hash string, ttl time.Duration) error {
	if err := store.CheckBlock(guard, hash, ttl); err != nil {
		return err
	}
	name, most, began := blockName(blocklist.ID{Guard: guard, Hash: hash}), s.maxBlocks(), s.now()
	// A lifted block is kept at least until the other replicas have polled.
	kept := max(ttl, time.Minute)
	page, err := readBlockPage(s.pipe.Run(ctx, blocksScript, s.blockKeys(), "write", most, name, ttl.Milliseconds(), kept.Milliseconds(), 0))
	if err = s.finish(ctx, began, err); err != nil {
		return err
	}
	if len(page.entries) == 0 {
		return fmt.Errorf("%w: %d blocks are kept", store.ErrFull, most)
	}
	s.blocks.propose(page.entries[0])
	return s.copyBlock(ctx, blockSwitchPrefix+name, ttl)
}

// copyBlock repeats a change as a switch, if there is one to replace or room for another.
func (s *Store) copyBlock(ctx context.Context, name string, ttl time.Duration) (err error) {
	switches := s.Snapshot()
	switch _, copied := switches[name]; {
	case !copied && len(switches) >= maxCopies:
	case ttl == 0:
		_, err = s.Put(ctx, name, "", time.Minute)
	default:
		_, err = s.Put(ctx, name, "blocked", ttl)
	}
	return err
}

// BlocksSince implements [store.Blocks]. It keeps its blocks through an outage.
func (s *Store) BlocksSince(cursor uint64) (changed []store.Block, next uint64) {
	m := &s.blocks
	m.mu.Lock()
	defer m.mu.Unlock()
	for e := range m.list.Since(cursor) {
		changed = append(changed, store.Block{Guard: e.Guard, Hash: e.Hash, Expires: e.Expires})
	}
	return changed, m.list.Cursor()
}

// syncBlocks learns what has changed in Redis, and then puts back what Redis lacks.
// What fails, or does not fit in one poll, is left to the next.
func (s *Store) syncBlocks(ctx context.Context) {
	m := &s.blocks
	for stop := s.now() + pollInterval; s.now() < stop; {
		asked := time.Now()
		page, err := readBlockPage(s.pipe.Run(ctx, blocksScript, s.blockKeys(), "read", blocksPerRead, m.cursor))
		if err != nil {
			return
		}
		lost := m.epoch != 0 && (page.epoch != m.epoch || page.head < m.cursor)
		m.epoch, m.cursor = page.epoch, page.cursor
		if lost {
			m.cursor = 0
			m.doubtAll()
			continue
		}
		m.confirm(page.entries)
		if page.cursor == page.head && !s.restoreBlocks(ctx, asked) {
			return
		}
	}
}

// restoreBlocks writes some of the blocks that Redis lacked when it was asked, and reports
// whether it did.
func (s *Store) restoreBlocks(ctx context.Context, asked time.Time) bool {
	lacking := s.blocks.someUnconfirmed(asked)
	if len(lacking) == 0 {
		return false
	}
	args := []any{"write", s.maxBlocks()}
	for _, e := range lacking {
		args = append(args, blockName(e.ID), time.Until(e.Expires).Milliseconds(), time.Until(e.Kept).Milliseconds(), e.Version)
	}
	if _, err := s.pipe.Run(ctx, blocksScript, s.blockKeys(), args...); err != nil {
		return false
	}
	s.blocks.confirm(lacking)
	return true
}

func readBlockPage(reply *redis.Cmd, err error) (page blockPage, _ error) {
	if err != nil {
		return page, err
	}
	fields, _ := reply.Slice()
	if len(fields)%4 != 3 {
		return page, fmt.Errorf("unexpected reply %.80v", reply.Val())
	}
	page.epoch, page.head, page.cursor = integer(fields[0]), integer(fields[1]), integer(fields[2])
	now := time.Now()
	for row := range slices.Chunk(fields[3:], 4) {
		name, _ := row[0].(string)
		if id, ok := parseBlockName(name); ok {
			page.entries = append(page.entries, blocklist.Entry{ID: id, Expires: after(now, row[1]), Kept: after(now, row[2]), Version: uint64(integer(row[3]))})
		}
	}
	return page, nil
}
