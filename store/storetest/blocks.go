package storetest

import (
	"strconv"
	"testing"
	"time"

	"github.com/scupper-go/scupper/internal/digest"
	"github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/store"
)

var blockTests = map[string]func(*testing.T, store.Store){
	"blocks are read on from a cursor": withBlocks(blockChanges),
	"blocks leave room for switches":   withBlocks(manyBlocks),
	"blocks refuse bad arguments":      withBlocks(badBlocks),
}

func withBlocks(test func(*testing.T, store.Store, store.Blocks)) func(*testing.T, store.Store) {
	return func(t *testing.T, s store.Store) {
		blocks, ok := s.(store.Blocks)
		if !ok {
			t.Skip("the store has no Blocks")
		}
		test(t, s, blocks)
	}
}

func blockChanges(t *testing.T, _ store.Store, s store.Blocks) {
	const guard = "a:{b} c"
	var cursor uint64
	ends := map[string]time.Time{}
	for _, ttl := range []time.Duration{time.Hour, 2 * time.Hour, 10 * time.Minute, 0} {
		check(t, s.PutBlock(t.Context(), guard, digest.Of("k"), ttl))
		var changed []store.Block
		changed, cursor = s.BlocksSince(cursor)
		for _, b := range changed {
			ends[b.Guard+b.Hash] = b.Expires
		}
		nearly(t, "the time left", time.Until(ends[guard+digest.Of("k")]), ttl)
	}
	testkit.Equal(t, "blocks", len(ends), 1)
}

func manyBlocks(t *testing.T, switches store.Store, s store.Blocks) {
	const each, writers = 20, 64
	testkit.Parallel(writers, func(writer int) {
		for i := range each {
			if err := s.PutBlock(t.Context(), "api", digest.Of(strconv.Itoa(writer*each+i)), time.Hour); err != nil {
				t.Error(err)
			}
		}
	})
	all, _ := s.BlocksSince(0)
	testkit.Equal(t, "blocks", len(all), each*writers)
	put(t, switches, "level", "stale", time.Hour)
}

func badBlocks(t *testing.T, _ store.Store, s store.Blocks) {
	testkit.ErrorNames(t, s.PutBlock(t.Context(), "", digest.Of("k"), time.Hour), "guard")
	testkit.ErrorNames(t, s.PutBlock(t.Context(), "api", "k", time.Hour), "hash")
	testkit.ErrorNames(t, s.PutBlock(t.Context(), "api", digest.Of("k"), -1), "ttl")
}
