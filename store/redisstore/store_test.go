package redisstore

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/redistest"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/store"
	"github.com/scupper-go/scupper/store/storetest"
)

// patient is for tests in which a stall on a busy machine must not be an outage.
const patient = 20 * time.Second

func open(t *testing.T, client redis.UniversalClient, config Config) *Store {
	if config.Timeout == 0 {
		config.Timeout = patient
	}
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	s := Must(New(client, config))
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func hourly(key string, burst, cost int) store.Charge {
	return store.Charge{Name: "test", Key: key, Count: 1, Per: time.Hour, Burst: burst, Cost: cost}
}

func charge(s *Store, charges ...store.Charge) (bool, error) {
	return s.Charge(context.Background(), charges, make([]store.Result, len(charges)))
}

func remaining(s *Store, key string, burst int) int {
	results := make([]store.Result, 1)
	Must(s.Charge(context.Background(), []store.Charge{hourly(key, burst, 0)}, results))
	return results[0].Remaining
}

func TestContract(t *testing.T) {
	for name, connect := range map[string]func(*testing.T) redis.UniversalClient{
		"standalone": func(t *testing.T) redis.UniversalClient { return redistest.Start(t).Client() },
		"sentinel":   func(t *testing.T) redis.UniversalClient { return redistest.StartSentinel(t).Client() },
		"cluster":    func(t *testing.T) redis.UniversalClient { return redistest.StartCluster(t).Client() },
		"ring": func(t *testing.T) redis.UniversalClient {
			a, b := redistest.Start(t), redistest.Start(t)
			ring := redis.NewRing(&redis.RingOptions{Addrs: map[string]string{"a": a.Addr, "b": b.Addr}, Dialer: a.Link.Dialer(), TLSConfig: a.Options().TLSConfig})
			t.Cleanup(func() { _ = ring.Close() })
			return ring
		},
		"autopipeliner": func(t *testing.T) redis.UniversalClient { return Must(redistest.Start(t).Client().AutoPipeline()) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			client := connect(t)
			storetest.Run(t, func(t *testing.T) store.Store { return open(t, client, Config{Prefix: rand.Text()}) })
		})
	}
}

func TestBadConfig(t *testing.T) {
	client := redis.NewClient(&redis.Options{Addr: "127.0.0.1:" + strconv.Itoa(FreePort(t))})
	defer client.Close()
	for field, config := range map[string]Config{"Prefix": {Prefix: "{a}"}, "Timeout": {Timeout: 100}, "Name": {Name: "a\n"}} {
		_, err := New(client, config)
		ErrorNames(t, err, "Config."+field)
	}
	_, err := New(nil, Config{})
	ErrorNames(t, err, "client")
}

func TestEveryKeyHasAVersionAndATTLAndNoClientText(t *testing.T) {
	server := redistest.Start(t)
	s := open(t, server.Client(), Config{})
	Must(charge(s, hourly("hunter2", 5, 2)))
	Must(s.Hold(t.Context(), store.Lease{Name: "test", Key: "hunter2", Holder: "h", Slots: 1, TTL: time.Hour}))
	Must(s.Put(t.Context(), "level", "stale", time.Hour))
	s.Replicas("test")
	Eventually(t, "the replica has joined", func() bool { return len(Must(server.Do("keys", "*:r:*").Slice())) == 1 })
	for _, key := range Must(server.Do("keys", "*").StringSlice()) {
		if ttl := Must(server.Do("pttl", key).Int()); ttl <= 0 || !strings.HasPrefix(key, "scupper:1:") || strings.Contains(key, "hunter2") {
			t.Errorf("key %q with TTL %d", key, ttl)
		}
	}
}

func TestPeekWritesNothing(t *testing.T) {
	server := redistest.Start(t)
	s := open(t, server.Client(), Config{})
	Equal(t, "tokens", remaining(s, "k", 5), 5)
	Equal(t, "writes", server.Calls("set")+server.Calls("del"), 0)
}

func TestPlantedKeysRecover(t *testing.T) {
	server := redistest.Start(t)
	s := open(t, server.Client(), Config{})
	server.Do("set", s.key(bucketKey, "test", "junk"), "99999")
	server.Do("set", s.key(bucketKey, "test", "nan"), strings.Repeat("\xff", 24))
	server.Do("lpush", s.key(bucketKey, "test", "list"), "x")
	for _, key := range []string{"junk", "nan", "list"} {
		Equal(t, key+" admitted", Must(charge(s, hourly(key, 1, 1))), true)
		Equal(t, key+" admitted again", Must(charge(s, hourly(key, 1, 1))), false)
	}

	quick := store.Charge{Name: "test", Key: "no ttl", Count: 1, Per: 300 * time.Millisecond, Burst: 1, Cost: 1}
	Must(charge(s, quick))
	server.Do("persist", s.key(bucketKey, "test", "no ttl"))
	Eventually(t, "the bucket refills", func() bool { return Must(charge(s, quick)) })
	if ttl := Must(server.Do("pttl", s.key(bucketKey, "test", "no ttl")).Int()); ttl == -1 {
		t.Error("the key still has no TTL")
	}
}

func TestScriptFlushChargesOnceAndIsNoOutage(t *testing.T) {
	server, events := redistest.Start(t), new(Events)
	s := open(t, server.Client(), Config{Observer: events})
	for range 3 {
		Parallel(20, func(int) { Must(charge(s, hourly("k", 100, 1))) })
		server.Do("script", "flush")
	}
	Equal(t, "tokens", remaining(s, "k", 100), 40)
	Equal(t, "states", events.States(), "")
	Equal(t, "store calls reported", len(events.Of(scupper.EventStoreCall)), 61)
}

func TestFourInstancesNeverOverAdmit(t *testing.T) {
	server := redistest.Start(t)
	var stores []*Store
	for range 4 {
		stores = append(stores, open(t, server.Client(), Config{}))
	}
	const burst, perSecond = 50, 200
	var admitted atomic.Int64
	began := time.Now()
	Parallel(16, func(i int) {
		for time.Since(began) < 500*time.Millisecond {
			if Must(charge(stores[i%4], store.Charge{Name: "test", Count: perSecond, Per: time.Second, Burst: burst, Cost: 1})) {
				admitted.Add(1)
			}
			time.Sleep(100 * time.Microsecond)
		}
	})
	if got, most := float64(admitted.Load()), burst+perSecond*time.Since(began).Seconds(); got > most || got <= burst {
		t.Errorf("admitted %v, want over the burst and at most %v", got, most)
	}
}

func TestConcurrentCallsShareRoundTrips(t *testing.T) {
	server := redistest.Start(t)
	s := open(t, server.Client(), Config{})
	Must(charge(s, hourly("warm", 1, 1)))
	server.Freeze()
	time.AfterFunc(300*time.Millisecond, server.Thaw)
	Parallel(300, func(i int) { Must(charge(s, hourly(strconv.Itoa(i), 1, 1))) })
	if calls := server.Calls("mget"); calls > 100 {
		t.Errorf("300 decisions took %d script calls", calls)
	}
}

func TestFullBatchOfLargestCalls(t *testing.T) {
	s := open(t, redistest.Start(t).Client(), Config{})
	charges := make([]store.Charge, 64)
	for i := range charges {
		charges[i] = hourly(strconv.Itoa(i), 1000, 1)
	}
	Parallel(300, func(int) { Must(charge(s, charges...)) })
	Equal(t, "tokens", remaining(s, "63", 1000), 700)
}

func TestRefusalsAreRemembered(t *testing.T) {
	server := redistest.Start(t)
	s, other := open(t, server.Client(), Config{}), open(t, server.Client(), Config{})
	Must(charge(s, hourly("k", 3, 2)))
	began := time.Now()
	for range 5000 {
		Equal(t, "admitted", Must(charge(s, hourly("k", 3, 2))), false)
	}
	if calls, most := server.Calls("mget"), 3+int(time.Since(began)/refusalLife); calls > most {
		t.Errorf("%d calls reached Redis, want at most %d", calls, most)
	}
	Equal(t, "a cheaper request admitted", Must(charge(s, hourly("k", 3, 1))), true)

	Must(charge(other, hourly("k", 3, -3)))
	Eventually(t, "a reset made elsewhere is seen", func() bool { return Must(charge(s, hourly("k", 3, 1))) })
}

func TestCancelledCallerIsNoOutage(t *testing.T) {
	server, events := redistest.Start(t), new(Events)
	s := open(t, server.Client(), Config{Observer: events})
	server.Freeze()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	for range 2 {
		_, err := s.Charge(ctx, []store.Charge{hourly("k", 5, 1)}, make([]store.Result, 1))
		Equal(t, "the caller's own error", errors.Is(err, context.DeadlineExceeded), true)
	}
	server.Thaw()
	Equal(t, "admitted", Must(charge(s, hourly("k", 5, 1))), true)
	Equal(t, "states", events.States(), "")
}

func TestReplicasAreCountedByGroup(t *testing.T) {
	server := redistest.Start(t)
	a, b, c := open(t, server.Client(), Config{}), open(t, server.Client(), Config{}), open(t, server.Client(), Config{})
	b.Replicas("api")
	c.Replicas("api")
	Eventually(t, "three are seen", func() bool { return a.Replicas("api") == 3 })
	Equal(t, "replicas of another group", a.Replicas("login"), 1)
	_ = c.Close()
	Eventually(t, "one has left", func() bool { return a.Replicas("api") == 2 })
}

func TestClosedStoreFailsAndLeavesTheClientOpen(t *testing.T) {
	client := redistest.Start(t).Client()
	s := open(t, client, Config{})
	Equal(t, "Close", s.Close(), nil)
	_, err := charge(s, hourly("k", 1, 1))
	ErrorNames(t, err, "closed")
	Equal(t, "ping", client.Ping(t.Context()).Err(), nil)
}

// The stored formats of version 1, written out by hand.
func TestOpensFormatOne(t *testing.T) {
	server := redistest.Start(t)
	const tag = "{glTDKakoUPbVOd03b0gW7g}" // of the key "k"
	now := server.Admin.Time(t.Context()).Val()
	inAnHour := strconv.FormatInt(now.Add(time.Hour).UnixMilli(), 10)
	server.Do("eval", `return redis.call('SET', KEYS[1], struct.pack('<ddd', ARGV[1], 3 * 3600e9, 5 * 3600e9))`, 1, "scupper:1:b:test:"+tag, now.UnixMicro())
	server.Do("zadd", "scupper:1:l:test:"+tag, inAnHour, "holder")
	server.Do("hset", "scupper:1:{switches}", "level", "7 "+inAnHour+" "+inAnHour+" read only")

	s := open(t, server.Client(), Config{})
	Equal(t, "tokens", remaining(s, "k", 5), 2)
	for holder, held := range map[string]bool{"holder": true, "another": false} {
		Equal(t, holder, Must(s.Hold(t.Context(), store.Lease{Name: "test", Key: "k", Holder: holder, Slots: 1, TTL: time.Hour})).Held, held)
	}
	Eventually(t, "the switch is seen", func() bool { return s.Snapshot()["level"].Value == "read only" })
}
