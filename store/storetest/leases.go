package storetest

import (
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/store"
)

var leaseTests = map[string]func(*testing.T, store.Store){
	"leases fill the slots and are released": holdAndRelease,
	"leases expire unless renewed":           leaseExpiry,
	"leases are exact under concurrency":     concurrentHolds,
	"leases refuse bad arguments":            badLeases,
}

func lease(holder string, slots int, ttl time.Duration) store.Lease {
	return store.Lease{Name: "test", Key: "k", Holder: holder, Slots: slots, TTL: ttl}
}

func hold(t *testing.T, s store.Store, l store.Lease, held bool, inUse int) {
	t.Helper()
	pool, err := s.Hold(t.Context(), l)
	check(t, err)
	if pool.Held != held || pool.InUse != inUse {
		t.Fatalf("Hold(%+v) = %+v, want Held %v and InUse %d", l, pool, held, inUse)
	}
}

func holdAndRelease(t *testing.T, s store.Store) {
	a, b, c := lease("a", 2, time.Hour), lease("b", 2, 2*time.Hour), lease("c", 2, time.Hour)
	hold(t, s, a, true, 1)
	hold(t, s, a, true, 1)
	hold(t, s, b, true, 2)
	hold(t, s, c, false, 2)

	elsewhere := c
	elsewhere.Key = "other"
	hold(t, s, elsewhere, true, 1)

	check(t, s.Release(t.Context(), a))
	check(t, s.Release(t.Context(), a))
	hold(t, s, c, true, 2)
	hold(t, s, a, false, 2)
}

func leaseExpiry(t *testing.T, s store.Store) {
	hold(t, s, lease("crashed", 2, time.Hour), true, 1)
	hold(t, s, lease("alive", 2, 200*time.Millisecond), true, 2)
	hold(t, s, lease("alive", 2, time.Hour), true, 2)
	hold(t, s, lease("crashed", 2, 20*time.Millisecond), true, 2)
	time.Sleep(210 * time.Millisecond)
	hold(t, s, lease("next", 2, time.Hour), true, 2)
	hold(t, s, lease("crashed", 2, time.Hour), false, 2)
}

func concurrentHolds(t *testing.T, s store.Store) {
	var held atomic.Int64
	testkit.Parallel(100, func(i int) {
		pool, err := s.Hold(t.Context(), lease(strconv.Itoa(i), 7, time.Hour))
		if err != nil {
			t.Error(err)
		} else if pool.Held {
			held.Add(1)
		}
	})
	testkit.Equal(t, "slots held", held.Load(), 7)
}

func badLeases(t *testing.T, s store.Store) {
	for field, bad := range map[string]store.Lease{
		"Holder": lease("", 1, time.Hour), "Slots": lease("a", 0, time.Hour), "TTL": lease("a", 1, 0),
	} {
		_, err := s.Hold(t.Context(), bad)
		testkit.ErrorNames(t, err, field)
	}
}
