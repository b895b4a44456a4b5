package redisstore

import (
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/scupper-go/scupper/internal/redistest"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/store"
)

// flood charges keys that are each used once, several in a call to be quick.
func flood(t *testing.T, stores []*Store, name string, keys, burst int) {
	const callers, perCall = 32, 8
	Parallel(callers, func(caller int) {
		charges := make([]store.Charge, perCall)
		for call := range keys / callers / perCall {
			for i := range charges {
				charges[i] = hourly(fmt.Sprint(caller, " ", call, " ", i), burst, 1)
				charges[i].Name = name
			}
			if ok, err := charge(stores[caller%len(stores)], charges...); !ok {
				t.Errorf("a new client was turned away: %v", err)
				return
			}
		}
	})
}

func useUp(s *Store, accounts, burst int) {
	Parallel(accounts, func(i int) { Must(charge(s, hourly("account"+strconv.Itoa(i), burst, burst))) })
}

func forgiven(s *Store, accounts, burst int) (count int) {
	for i := range accounts {
		count += min(remaining(s, "account"+strconv.Itoa(i), burst), 1)
	}
	return count
}

func countKeys(server *redistest.Server, prefix string) int {
	return len(Must(server.Do("keys", prefix+"*").StringSlice()))
}

func TestOneOffKeysNeitherFillRedisNorForgive(t *testing.T) {
	for name, c := range map[string]struct {
		policy, rule      string
		burst, floodBurst int
	}{
		"noeviction":                  {"noeviction", "test", 5, 5},
		"volatile-lru":                {"volatile-lru", "test", 5, 5},
		"a burst of 1":                {"allkeys-lru", "test", 1, 1},
		"another rule's burst of one": {"noeviction", "other", 5, 1},
	} {
		t.Run(name, func(t *testing.T) {
			server := redistest.Start(t, "maxmemory 8mb", "maxmemory-policy "+c.policy)
			var stores []*Store
			for range 4 {
				stores = append(stores, open(t, server.Client(), Config{}))
			}
			useUp(stores[0], 100, c.burst)
			flood(t, stores, c.rule, 64_000, c.floodBurst)
			Equal(t, "accounts forgiven", forgiven(stores[1], 100, c.burst), 0)
			Equal(t, "keys that Redis evicted", server.Stat("stats", "evicted_keys:"), 0)
			Must(stores[0].Put(t.Context(), "level", "stale", time.Hour))
			server.Do("set", "other", strings.Repeat("x", 256<<10))
		})
	}
}

func TestEachShardKeepsToMaxKeys(t *testing.T) {
	cluster, log := redistest.StartCluster(t), new(Log)
	s := open(t, cluster.Client(), Config{MaxKeys: 500, Logger: slog.New(slog.NewTextHandler(log, nil))})
	useUp(s, 100, 5)
	flood(t, []*Store{s}, "test", 8000, 5)
	for _, master := range cluster.Masters {
		Eventually(t, "the shard is near its bound", func() bool { return Must(master.Do("dbsize").Int()) < 600 })
	}
	Equal(t, "accounts forgiven", forgiven(s, 100, 5), 0)
	Equal(t, "the log says what to raise", strings.Contains(log.String(), "Config.MaxKeys"), true)
}

func TestBucketsWithinTheBoundAreExactAndCostNoMore(t *testing.T) {
	server := redistest.Start(t)
	server.Do("eval", "for i = 1, 30000 do redis.call('SET', 'cache:' .. i, i) end return 0", 0)
	s := open(t, server.Client(), Config{MaxKeys: 10_000})
	flood(t, []*Store{s}, "test", 5120, 5)
	Equal(t, "buckets", countKeys(server, s.prefix+bucketKey), 5120)
	Equal(t, "other keys", countKeys(server, "cache:"), 30000)
	if checks := server.Calls("dbsize"); checks > 5120/minCheckEvery*2 {
		t.Errorf("the server was measured %d times", checks)
	}
}

func TestTheBoundFollowsRedisMemory(t *testing.T) {
	const gb = 1 << 30
	Equal(t, "no limit", usage{}.bound(0, 0), defaultMaxKeys)
	Equal(t, "no limit, raised", usage{}.bound(0, 50e6), 50e6)
	Equal(t, "a large server", usage{limit: 64 * gb, used: 1e8 * bucketBytes}.bound(1e8, 0), 32*gb/bucketBytes)
	Equal(t, "half taken by other data", usage{limit: 2 * gb, used: gb}.bound(0, 0), gb/2/bucketBytes)
	Equal(t, "a full cache", usage{limit: 16 * gb, used: 16 * gb}.bound(0, 0), gb/bucketBytes)
}

func TestAServerThatIsAlreadyFullIsSwept(t *testing.T) {
	server := redistest.Start(t)
	filler := open(t, server.Client(), Config{})
	useUp(filler, 100, 5)
	flood(t, []*Store{filler}, "test", 25_600, 5)
	_ = filler.Close()
	server.Do("config", "set", "maxmemory", server.Stat("memory", "used_memory:")*9/10)
	s := open(t, server.Client(), Config{})
	Eventually(t, "a new client is admitted", func() bool {
		ok, _ := charge(s, hourly("new", 5, 1))
		return ok
	})
	Equal(t, "accounts forgiven", forgiven(s, 100, 5), 0)
}

func TestRostersAndLeasesCannotFillRedis(t *testing.T) {
	server := redistest.Start(t, "maxmemory 8mb")
	s := open(t, server.Client(), Config{})
	Eventually(t, "the memory limit is known", func() bool { return s.maxBlocks() < store.MaxBlocks })
	members := make([]uint64, 512)
	for call := range 128 {
		for i := range members {
			members[i] = uint64(call*len(members) + i)
		}
		Equal(t, "error", s.Enrol(t.Context(), "regulars", members, time.Hour), nil)
		lease := store.Lease{Name: "test", Key: strconv.Itoa(call), Holder: "h", Slots: 1, TTL: time.Hour}
		Must(s.Hold(t.Context(), lease))
		Equal(t, "error", s.Release(t.Context(), lease), nil)
	}
	Equal(t, "pools of leases", countKeys(server, s.prefix+leaseKey), 0)
	if used := server.Stat("memory", "used_memory:"); used > 4<<20 {
		t.Errorf("Redis uses %d bytes", used)
	}
}
