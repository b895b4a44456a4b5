package store

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"time"
)

// MemoryConfig configures a [Memory].
type MemoryConfig struct {
	// MaxKeys caps the buckets kept, and separately the leases. Zero means
	// 1,048,576, for which buckets take 30 MB at most.
	MaxKeys int
}

const defaultMaxKeys = 1 << 20

// Memory is a [Store] for one process. It owns no goroutine and needs no closing.
//
// It keeps a bucket until soon after it refills, in 24 bytes however long the
// key is. At the cap, a new bucket takes the place of the least indebted among
// its neighbours, measured as a share of the burst. So a flood of one-off keys
// pushes out its own kind, and neither forgives a throttled client nor locks out
// a new one.
//
// Buckets are told apart by a 64-bit hash with a random seed. Among a million,
// the chance that a given one shares another's tokens is about 1 in 10^13.
type Memory struct {
	start             time.Time
	nameSeed, keySeed maphash.Seed
	shards            []shard // a power of two of them

	leases   leaseTable
	switches switchTable
	rosters  rosterTable
	blocks   blockTable
}

var (
	_ Store   = (*Memory)(nil)
	_ Rosters = (*Memory)(nil)
	_ Blocks  = (*Memory)(nil)
)

// NewMemory returns an empty store.
func NewMemory(config MemoryConfig) (*Memory, error) {
	if config.MaxKeys < 0 {
		return nil, fmt.Errorf("store: MemoryConfig.MaxKeys is %d, must not be negative", config.MaxKeys)
	}
	maxKeys := cmp.Or(config.MaxKeys, defaultMaxKeys)
	m := &Memory{start: time.Now(), nameSeed: maphash.MakeSeed(), keySeed: maphash.MakeSeed()}
	m.shards = newShards(maxKeys)
	m.leases.pools, m.leases.max = map[uint64]leasePool{}, maxKeys
	return m, nil
}

// MemoryStats describes a [Memory].
type MemoryStats struct {
	// Keys is the number of buckets kept, including full ones not yet swept.
	Keys int

	// Paid counts the calls whose first charge took tokens, and had no MaxWait.
	Paid uint64

	// Evictions counts the buckets dropped at the cap while still in debt.
	Evictions uint64
}

// Stats returns the store's current figures.
func (m *Memory) Stats() MemoryStats {
	var stats MemoryStats
	for i := range m.shards {
		s := &m.shards[i]
		s.mu.Lock()
		stats.Keys += s.used
		stats.Paid += s.paid
		stats.Evictions += s.evictions
		s.mu.Unlock()
	}
	return stats
}

// now is the store's clock. It is read under the lock that guards the state, so
// that no state sees time go back.
func (m *Memory) now() time.Duration { return time.Since(m.start) }

// id hashes a name and a key. It is never zero.
func (m *Memory) id(name, key string) uint64 {
	return max(maphash.String(m.nameSeed, name)^maphash.String(m.keySeed, key), 1)
}
