package redisstore

import (
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/scupper-go/scupper/internal/digest"
	"github.com/scupper-go/scupper/internal/redistest"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/store"
)

func client(i int) string { return digest.Of(strconv.Itoa(i)) }

func putBlocks(t *testing.T, s *Store, from, to int, ttl time.Duration) {
	const writers = 32
	Parallel(writers, func(writer int) {
		for i := from + writer; i < to; i += writers {
			if err := s.PutBlock(t.Context(), "api", client(i), ttl); err != nil {
				t.Error(err)
			}
		}
	})
}

func awaitBlocks(t *testing.T, want int, stores ...*Store) {
	t.Helper()
	for _, s := range stores {
		Eventually(t, strconv.Itoa(want)+" blocks are in force", func() bool {
			all, _ := s.BlocksSince(0)
			count := 0
			for _, b := range all {
				if time.Until(b.Expires) > 0 {
					count++
				}
			}
			return count == want
		})
	}
}

func TestManyBlocksReachEveryReplicaAndCostNothingWhileIdle(t *testing.T) {
	server := redistest.Start(t)
	a, b := open(t, server.Client(), Config{}), open(t, server.Client(), Config{})
	putBlocks(t, a, 0, 3000, time.Hour)
	putBlocks(t, b, 0, 1000, 0)
	Must(a.Put(t.Context(), "level", "stale", time.Hour))
	awaitBlocks(t, 2000, a, b, open(t, server.Client(), Config{}))
	Eventually(t, "polls read nothing", func() bool {
		reads := func() int { return server.Calls("hgetall") + server.Calls("zrangebyscore") }
		before, polls := reads(), server.Calls("exists")
		Eventually(t, "each has polled", func() bool { return server.Calls("exists") >= polls+6 })
		return reads() == before
	})
}

func TestBlocksThatRedisLosesArePutBack(t *testing.T) {
	server := redistest.Start(t)
	s := open(t, server.Client(), Config{})
	putBlocks(t, s, 0, 1500, time.Hour)
	putBlocks(t, s, 1400, 1500, 0)
	for _, loss := range [][]any{{"del", s.blockKeys()[1]}, {"flushall"}} {
		server.Do(loss...)
		late := open(t, server.Client(), Config{})
		awaitBlocks(t, 1400, late, s)
		_ = late.Close()
	}
}

// released runs the script of the first release, which kept blocks as switches.
func released(server *redistest.Server, args ...any) (values map[string]string) {
	source := string(Must(os.ReadFile("testdata/released_switches.lua")))
	_, switches := readSwitches(server.Do(append([]any{"eval", source, 1, "scupper:1:{switches}", 1024}, args...)...))
	values = map[string]string{}
	for name, found := range switches {
		values[name] = found.Value
	}
	return values
}

func releasedBlock(i int, value string) []any {
	return []any{"admin:block:api:" + client(i), value, 3600_000, 3600_000, 0}
}

func TestAFullTableOfReleasedBlocksOpensAndLeavesRoom(t *testing.T) {
	server := redistest.Start(t)
	var args []any
	for i := range store.MaxSwitches {
		args = append(args, releasedBlock(i, "blocked")...)
	}
	released(server, args...)
	s := open(t, server.Client(), Config{})
	awaitBlocks(t, 1024, s)
	Must(s.Put(t.Context(), "level", "stale", time.Hour))
	putBlocks(t, s, 1024, 1030, time.Hour)
	putBlocks(t, s, 0, 1, 0)
	awaitBlocks(t, 1029, s, open(t, server.Client(), Config{}))
	seen := released(server)
	Equal(t, "the level, to a released replica", seen["level"], "stale")
	Equal(t, "the lifted block, to a released replica", seen["admin:block:api:"+client(0)], "")
}

func TestChangesCrossARollingUpgrade(t *testing.T) {
	server := redistest.Start(t)
	s := open(t, server.Client(), Config{})
	putBlocks(t, s, 0, 3, time.Hour)
	Equal(t, "a new block, to a released replica", released(server)["admin:block:api:"+client(1)], "blocked")
	Eventually(t, "the switches have a stamp", func() bool {
		return strings.HasPrefix(server.Admin.HGet(t.Context(), s.switchesKey(), "").Val(), "at ")
	})
	released(server, releasedBlock(1, "")...)
	awaitBlocks(t, 2, s)
	released(server, releasedBlock(7, "blocked")...)
	awaitBlocks(t, 3, s)
}
