package bulkhead_test

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/bulkhead"
	"github.com/scupper-go/scupper/internal/redistest"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/store"
	"github.com/scupper-go/scupper/store/redisstore"
)

// link is one replica's way to a store, which can be cut.
type link struct {
	store.Leases
	cut   atomic.Bool
	holds atomic.Int64
}

func (l *link) Hold(ctx context.Context, lease store.Lease) (store.Occupancy, error) {
	if l.holds.Add(1); l.cut.Load() {
		return store.Occupancy{}, errors.New("cut")
	}
	return l.Leases.Hold(ctx, lease)
}

func pair(config bulkhead.Config) (a, b *bulkhead.Bulkhead, linkOfA *link) {
	shared := Must(store.NewMemory(store.MemoryConfig{}))
	linkOfA = &link{Leases: shared}
	config.Name, config.Store = "reports", linkOfA
	a = Must(bulkhead.New(config))
	config.Store = shared
	return a, Must(bulkhead.New(config)), linkOfA
}

func TestLeasesAreRenewedAndExpireAfterACrash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b, link := pair(bulkhead.Config{FleetMax: 2})
		held := fill(a, "tenant")
		Equal(t, "places", len(held), 2)
		time.Sleep(time.Hour)
		Equal(t, "places elsewhere while the work runs", len(fill(b, "tenant")), 0)
		other := fill(b, "other")
		Equal(t, "places of another tenant", len(other), 2)

		link.cut.Store(true)
		time.Sleep(16 * time.Second)
		after := fill(b, "tenant")
		Equal(t, "places after the leases expired", len(after), 2)
		release(append(append(held, other...), after...))
	})
}

func TestWaitingForTheFleetAndFloodingIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b, _ := pair(bulkhead.Config{FleetMax: 1, MaxWait: time.Second})
		time.AfterFunc(500*ms, Must(b.Acquire(t.Context(), "")).Release)
		Must(a.Acquire(t.Context(), "")).Release()

		a, b, link := pair(bulkhead.Config{FleetMax: 1})
		defer Must(b.Acquire(t.Context(), "")).Release()
		for range 1000 {
			Equal(t, "places", len(fill(a, "")), 0)
		}
		Equal(t, "calls to the store", link.holds.Load(), 1)
		idle(t, a)
	})
}

func TestOneTenantOverItsFleetCapTakesNoOtherPlaces(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, _, _ := pair(bulkhead.Config{FleetMax: 2, MaxConcurrent: 20, MaxQueue: 1})
		for range 20 {
			go Serve(a.Handler(Sleeping(time.Minute)), Request("GET /"))
		}
		synctest.Wait()
		Equal(t, "in flight and waiting", [2]int{a.Stats().InFlight, a.Stats().Waiting}, [2]int{2, 1})
		time.Sleep(time.Hour)
	})
}

func TestOutagePolicies(t *testing.T) {
	for want, config := range map[int]bulkhead.Config{
		2: {Replicas: 3}, 1: {Replicas: 100}, 4: {Fallback: 4}, 0: {Outage: store.PolicyRefuse}, 6: {Outage: store.PolicyAllow},
	} {
		synctest.Test(t, func(t *testing.T) {
			config.FleetMax = 6
			a, b, link := pair(config)
			link.cut.Store(true)
			held := fill(a, "")
			Equal(t, "places in an outage", len(held), want)
			Equal(t, "in fallback", a.Stats().InFallback, true)

			link.cut.Store(false)
			time.Sleep(6 * time.Second)
			others := fill(b, "")
			Equal(t, "places elsewhere, once that work has its leases", len(others), max(0, 6-want))
			release(append(held, others...))
		})
	}
}

func TestFleetCapOnRedis(t *testing.T) {
	server := redistest.Start(t)
	var fleet []*bulkhead.Bulkhead
	for range 3 {
		shared := Must(redisstore.New(server.Client(), redisstore.Config{Timeout: 10 * time.Second, Logger: slog.New(slog.DiscardHandler)}))
		defer shared.Close()
		fleet = append(fleet, Must(bulkhead.New(bulkhead.Config{Name: "partner", Store: shared, FleetMax: 4, MaxWait: time.Minute})))
	}
	var running atomic.Int64
	Parallel(60, func(i int) {
		defer Must(fleet[i%3].Acquire(t.Context(), "")).Release()
		if now := running.Add(1); now > 4 {
			t.Errorf("%d are running", now)
		}
		time.Sleep(5 * ms)
		running.Add(-1)
	})
	Equal(t, "leases left", len(Must(server.Do("keys", "scupper:1:l:*").Slice())), 0)
}

func TestPlacesReleasedDuringAFreezeReturnWithRedis(t *testing.T) {
	server := redistest.Start(t)
	shared := Must(redisstore.New(server.Client(), redisstore.Config{Timeout: 400 * ms, Logger: slog.New(slog.DiscardHandler)}))
	defer shared.Close()
	b := Must(bulkhead.New(bulkhead.Config{Name: "partner", Store: shared, FleetMax: 20, LeaseTTL: time.Hour, Outage: store.PolicyRefuse}))
	var releases []func()
	for range 10 {
		releases = append(releases, Must(b.Acquire(t.Context(), "")).Release)
	}

	server.Freeze()
	if _, err := b.Acquire(t.Context(), ""); err == nil { // Redis grants this lease when it thaws
		t.Fatal("a frozen Redis gave a place")
	}
	for _, release := range releases {
		release()
	}
	server.Thaw()
	Eventually(t, "every place is free", func() bool { return len(Must(server.Do("keys", "scupper:*:l:*").Slice())) == 0 })
}

func TestReplicasHearOfEachOthersClientsOnRedis(t *testing.T) {
	server := redistest.Start(t)
	replica := func() *bulkhead.Bulkhead {
		shared := Must(redisstore.New(server.Client(), redisstore.Config{Timeout: 10 * time.Second, Logger: slog.New(slog.DiscardHandler)}))
		t.Cleanup(func() { _ = shared.Close() })
		return Must(bulkhead.New(bulkhead.Config{Name: "partner", Store: shared, FleetMax: 8}))
	}
	a, b := replica(), replica()
	Equal(t, "a small client was served", plainly(t.Context(), b, 1, lasting(0)), true)
	for range 8 {
		permit, _ := a.Acquire(scupper.WithClient(t.Context(), "hog"), "")
		t.Cleanup(permit.Release)
	}
	Equal(t, "the hog's places", a.Stats().InFlight, 7)
	Equal(t, "it was served again", plainly(t.Context(), b, 1, lasting(0)), true)
}
