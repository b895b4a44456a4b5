package store_test

import (
	"context"
	"errors"
	"math/big"
	"math/rand/v2"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper/internal/oracle"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/store"
	"github.com/scupper-go/scupper/store/storetest"
)

func memory(maxKeys int) *store.Memory {
	return Must(store.NewMemory(store.MemoryConfig{MaxKeys: maxKeys}))
}

func take(m *store.Memory, key string, count int, per time.Duration, cost int) bool {
	charge := store.Charge{Name: "test", Key: key, Count: count, Per: per, Burst: count, Cost: cost}
	return Must(m.Charge(context.Background(), []store.Charge{charge}, make([]store.Result, 1)))
}

func TestContract(t *testing.T) {
	storetest.Run(t, func(*testing.T) store.Store { return memory(0) })
}

func TestMatchesXTimeRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { oracle.Compare(t, memory(0), 100, time.Sleep) })
}

func TestExtremeLimitsMatchExactArithmetic(t *testing.T) {
	for _, limit := range []struct {
		count int
		per   time.Duration
	}{{3, time.Second}, {65535, time.Second}, {7_000_000, time.Second}, {10_000_000, time.Second}, {1, 30 * 24 * time.Hour}} {
		synctest.Test(t, func(t *testing.T) {
			m, admitted, elapsed := memory(0), int64(0), time.Duration(0)
			for range 200 {
				for cost := limit.count; cost > 0; cost /= 2 {
					for take(m, "k", limit.count, limit.per, cost) {
						admitted += int64(cost)
					}
				}
				earned := new(big.Int).Mul(big.NewInt(int64(elapsed)), big.NewInt(int64(limit.count)))
				if want := int64(limit.count) + earned.Div(earned, big.NewInt(int64(limit.per))).Int64(); admitted != want {
					t.Fatalf("%+v after %v: admitted %d, want %d", limit, elapsed, admitted, want)
				}
				time.Sleep(limit.per / 8)
				elapsed += limit.per / 8
			}
			time.Sleep(365 * 24 * time.Hour)
			Equal(t, "the burst after a year", take(m, "k", limit.count, limit.per, limit.count), true)
			Equal(t, "one more", take(m, "k", limit.count, limit.per, 1), false)
		})
	}
}

func TestManySmallChargesFillTheBurstExactly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, admitted := memory(0), 0
		for take(m, "k", 300_007, time.Second, 1) {
			admitted++
		}
		Equal(t, "admitted", admitted, 300_007)
	})
}

func TestFloodOfOneOffKeysForgivesNobody(t *testing.T) {
	for _, size := range []struct{ maxKeys, throttled int }{{10, 9}, {1000, 950}, {20_000, 10_000}} {
		synctest.Test(t, func(t *testing.T) {
			m := memory(size.maxKeys)
			for i := range size.throttled {
				take(m, "throttled"+strconv.Itoa(i), 10, time.Second, 10)
			}
			const flood = 50_000
			for i := range flood {
				// These owe longer than the throttled do, but a smaller share.
				if !take(m, strconv.Itoa(i), 5, time.Hour, 1) {
					t.Fatal("a new key was locked out")
				}
			}
			for i := range size.throttled {
				if take(m, "throttled"+strconv.Itoa(i), 10, time.Second, 1) {
					t.Fatalf("%+v: client %d was forgiven", size, i)
				}
			}
			Equal(t, "stats", m.Stats(), store.MemoryStats{Keys: size.maxKeys, Paid: uint64(size.throttled + flood), Evictions: uint64(size.throttled + flood - size.maxKeys)})
		})
	}
}

func TestSweepsReclaimMemoryAndChangeNoDecision(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, random, fullAt := memory(0), rand.New(rand.NewPCG(3, 4)), map[int]time.Time{}
		for range 100_000 {
			key := random.IntN(20_000)
			per := time.Duration(1+key%300) * time.Second
			want := !time.Now().Before(fullAt[key])
			if want {
				fullAt[key] = time.Now().Add(per)
			}
			if take(m, strconv.Itoa(key), 1, per, 1) != want {
				t.Fatalf("key %d: want %v", key, want)
			}
			if random.IntN(1000) == 0 {
				time.Sleep(time.Duration(random.IntN(40)) * time.Second)
			}
		}
		time.Sleep(10 * time.Minute)
		if stats := m.Stats(); stats.Keys > 64*16 || stats.Evictions != 0 {
			t.Errorf("stats when idle = %+v", stats)
		}
	})
}

func TestMemoryIgnoresKeyLengthAndLimitSize(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	const maxKeys = 1 << 17
	before, m, long := heap(), memory(maxKeys), strings.Repeat("x", 64<<10)
	for i := range 3 * maxKeys {
		key := strconv.Itoa(i)
		if i%1000 == 0 {
			key += long
		}
		take(m, key, 1_000_000, time.Hour, 500_000)
	}
	if perKey := (heap() - before) / maxKeys; perKey > 32 {
		t.Errorf("%d bytes a key, want at most 32", perKey)
	}
	Equal(t, "keys", m.Stats().Keys, maxKeys)
}

func TestLeasesAreCapped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := memory(1)
		Must(m.Hold(t.Context(), store.Lease{Key: "a", Holder: "h", Slots: 1, TTL: time.Minute}))
		second := store.Lease{Key: "b", Holder: "h", Slots: 1, TTL: time.Minute}
		_, err := m.Hold(t.Context(), second)
		Equal(t, "ErrFull", errors.Is(err, store.ErrFull), true)
		time.Sleep(time.Minute)
		Equal(t, "held after the first expired", Must(m.Hold(t.Context(), second)).Held, true)
	})
}

func TestBadMemoryConfig(t *testing.T) {
	_, err := store.NewMemory(store.MemoryConfig{MaxKeys: -1})
	ErrorNames(t, err, "MaxKeys")
}

func TestPolicyFromText(t *testing.T) {
	for text, want := range map[string]store.Policy{
		"local": store.PolicyLocal, " Refuse\n": store.PolicyRefuse, "FAIL_CLOSED": store.PolicyRefuse, "fail open": store.PolicyAllow,
	} {
		got := store.Policy(9)
		Equal(t, "error", got.UnmarshalText([]byte(text)), nil)
		Equal(t, text, got, want)
	}
	ErrorNames(t, new(store.Policy).UnmarshalText([]byte("maybe")), "maybe")
}
