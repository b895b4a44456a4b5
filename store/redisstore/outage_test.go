package redisstore

import (
	"io"
	"log/slog"
	"net"
	"runtime"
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
)

// brisk is for tests that wait for a timeout.
const brisk = 400 * time.Millisecond

func awaitWorking(t *testing.T, s *Store, key string) {
	t.Helper()
	Eventually(t, "the store works", func() bool {
		_, err := charge(s, hourly(key, 1000, 0))
		return err == nil
	})
}

func fails(t *testing.T, s *Store, charges ...store.Charge) {
	t.Helper()
	if ok, err := charge(s, charges...); err == nil {
		t.Fatalf("Charge = %v, want an error", ok)
	}
}

func TestStartsWithRedisDownAndRecoversEachTime(t *testing.T) {
	t.Parallel()
	server, events, log := redistest.Start(t), new(Events), new(Log)
	server.Kill()
	s := open(t, server.Client(), Config{Timeout: brisk, Observer: events, Logger: slog.New(slog.NewTextHandler(log, nil))})
	for round := 1; round <= 2; round++ {
		fails(t, s, hourly("k", 5, 1))
		Eventually(t, "the outage is logged", func() bool { return strings.Count(log.String(), "Redis is failing") >= round })
		server.Restart()
		awaitWorking(t, s, "k")
		Eventually(t, "the recovery is reported", func() bool { return strings.HasSuffix(events.States(), "outage normal") })
		server.Kill()
	}
}

func TestHungServerCostsOneTimeoutAndFewGoroutines(t *testing.T) {
	server := redistest.Start(t)
	client := redis.NewClient(&redis.Options{Addr: server.Addr, ReadTimeout: -1}) // would wait for ever
	defer client.Close()
	s := open(t, client, Config{Timeout: brisk})
	awaitWorking(t, s, "k")
	before := runtime.NumGoroutine()

	server.Freeze()
	Parallel(200, func(i int) { fails(t, s, hourly(strconv.Itoa(i), 5, 1)) })
	for range 2000 { // at a timeout each, this would outlast the test's own limit
		fails(t, s, hourly("later", 5, 1))
	}
	Eventually(t, "few goroutines are left", func() bool { return runtime.NumGoroutine() < before+15 })

	server.Thaw()
	awaitWorking(t, s, "k")
	Equal(t, "tokens of a key asked for only during the outage", remaining(s, "later", 5), 5)
}

func TestRefusedClientsStayRefusedThroughAnOutage(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	s := open(t, server.Client(), Config{Timeout: brisk})
	awaitWorking(t, s, "k")
	Must(charge(s, hourly("k", 1, 1)))
	Equal(t, "admitted", Must(charge(s, hourly("k", 1, 1))), false)
	server.Kill()
	time.Sleep(refusalLife)
	fails(t, s, hourly("other", 1, 1))
	Equal(t, "admitted during the outage", Must(charge(s, hourly("k", 1, 1))), false)
}

// lossyProxy passes commands on. While lose is set, it closes the connection in
// place of passing on the reply to the bucket script.
func lossyProxy(t *testing.T, addr string, lose *atomic.Bool) string {
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", addr)
			if err != nil {
				return
			}
			go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
			go func() {
				defer client.Close()
				for buf := make([]byte, 4096); ; {
					n, err := server.Read(buf)
					if err != nil || lose.Load() && strings.Contains(string(buf[:n]), "$8\r\n") {
						return
					}
					_, _ = client.Write(buf[:n])
				}
			}()
		}
	}()
	return listener.Addr().String()
}

func TestLostReplyIsNotChargedAgain(t *testing.T) {
	t.Parallel()
	var lose atomic.Bool
	client := redis.NewClient(&redis.Options{Addr: lossyProxy(t, redistest.Start(t).Addr, &lose)})
	defer client.Close()
	s := open(t, client, Config{})
	Must(charge(s, hourly("k", 10, 1)))
	for lost := 1; lost <= 2; lost++ { // the second goes with a receipt
		lose.Store(true)
		fails(t, s, hourly("k", 10, 1))
		lose.Store(false)
		awaitWorking(t, s, "other")
		Equal(t, "tokens", remaining(s, "k", 10), 9-lost)
	}
}

func TestServerErrorsAreReported(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	s := open(t, server.Client(), Config{})
	server.Do("config", "set", "maxmemory", 1)
	_, err := charge(s, hourly("k", 5, 1))
	ErrorNames(t, err, "OOM")
	server.Do("config", "set", "maxmemory", 0)
	awaitWorking(t, s, "k")
}

func TestWorksForAUserWithTheDocumentedACL(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "user limited on >password ~scupper:* +@read +@write +@scripting +@connection +time")
	client := redis.NewClient(&redis.Options{Addr: server.Addr, Username: "limited", Password: "password"})
	defer client.Close()
	s := open(t, client, Config{})
	Equal(t, "admitted", Must(charge(s, hourly("k", 5, 1))), true)
	Equal(t, "value", Must(s.Put(t.Context(), "n", "v", time.Hour)).Value, "v")
}

func TestObserverThatPanicsInTheBackgroundIsSurvived(t *testing.T) {
	t.Parallel()
	server, called := redistest.Start(t), new(atomic.Bool)
	server.Kill()
	s := open(t, server.Client(), Config{Timeout: brisk, Observer: scupper.ObserverFunc(func(e scupper.Event) {
		if e.Kind == scupper.EventStateChanged {
			called.Store(true)
			panic("hook")
		}
	})})
	Eventually(t, "the observer is called", called.Load)
	server.Restart()
	awaitWorking(t, s, "k")
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	group := redistest.StartSentinel(t)
	s := open(t, group.Client(), Config{Timeout: brisk})
	awaitWorking(t, s, "k")
	Must(charge(s, hourly("k", 10, 4)))
	Eventually(t, "the replica has the bucket", func() bool { return group.Replica.Do("exists", s.key(bucketKey, "test", "k")).Val() == int64(1) })
	group.Master.Kill()
	awaitWorking(t, s, "other")
	Equal(t, "tokens on the new master", remaining(s, "k", 10), 6)
}

// keysByShard returns a client key for each of the cluster's masters.
func keysByShard(t *testing.T, s *Store, cluster *redistest.Cluster) []string {
	client, keys := cluster.Client(), make([]string, len(cluster.Masters))
	for i := range 100 {
		addr := Must(client.MasterForKey(t.Context(), s.key(bucketKey, "test", strconv.Itoa(i)))).Options().Addr
		for shard, master := range cluster.Masters {
			if master == redistest.Find(addr) {
				keys[shard] = strconv.Itoa(i)
			}
		}
	}
	return keys
}

func TestDeadShardAffectsOnlyItsKeys(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*redistest.Server){"killed": (*redistest.Server).Kill, "frozen": (*redistest.Server).Freeze} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := redistest.StartCluster(t)
			s := open(t, cluster.Client(), Config{Timeout: time.Second})
			keys := keysByShard(t, s, cluster)
			awaitWorking(t, s, keys[0])
			fault(cluster.Masters[0])

			admitted := 0
			for began := time.Now(); time.Since(began) < 4*time.Second; time.Sleep(20 * time.Millisecond) { // past the node timeout
				Parallel(2, func(i int) {
					if _, err := charge(s, hourly(keys[i], 1000, 1)); (err != nil) != (i == 0) {
						t.Errorf("shard %d: error = %v", i, err)
					}
				})
				admitted++
			}
			fails(t, s, hourly(keys[0], 1000, 1), hourly(keys[1], 1000, 1))
			Equal(t, "tokens on the live shard", remaining(s, keys[1], 1000), 1000-admitted)

			cluster.Masters[0].Restart()
			awaitWorking(t, s, keys[0])
		})
	}
}

func TestClusterFailover(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	replica := cluster.AddReplica(cluster.Masters[0])
	s := open(t, cluster.Client(), Config{Timeout: brisk})
	key := keysByShard(t, s, cluster)[0]
	awaitWorking(t, s, key)
	Must(charge(s, hourly(key, 1000, 4)))
	Eventually(t, "the replica has the bucket", func() bool { return replica.Calls("set") > 0 })
	cluster.Masters[0].Freeze()
	awaitWorking(t, s, key)
	Equal(t, "tokens on the new master", remaining(s, key, 1000), 996)
	Eventually(t, "the outage is over", func() bool { return s.pipe.Outage() == nil })
}

func TestOneClientsBucketsShareASlotWhateverItsKey(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "cluster-enabled yes", "cluster-port "+strconv.Itoa(FreePort(t)))
	server.Do("cluster", "addslotsrange", 0, 16383)
	s := open(t, server.Client(), Config{})
	slot := func(name, key string) any { return server.Do("cluster", "keyslot", s.key(bucketKey, name, key)).Val() }
	for _, key := range []string{"", "}", "{x}1"} {
		Equal(t, "slot of a second rule", slot("day", key), slot("/u/{id}", key))
	}
	if slot("a", "{x}1") == slot("a", "{x}2") {
		t.Error("the client chose the slot")
	}

	// A plain client on a server that checks slots, as a managed cluster behind
	// one address does.
	Eventually(t, "keys in two slots are charged", func() bool {
		ok, _ := charge(s, hourly("a", 5, 1), hourly("b", 5, 1))
		return ok
	})
	Equal(t, "tokens", remaining(s, "a", 5), 4)
}

func TestSwitchesSpreadAndOutliveARestart(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	a, b := open(t, server.Client(), Config{Timeout: brisk}), open(t, server.Client(), Config{Timeout: brisk})
	sees := func(s *Store, name, value string) func() bool {
		return func() bool {
			got, _ := s.Snapshot().Get(name)
			return got.Value == value
		}
	}
	awaitWorking(t, a, "k")
	Must(a.Put(t.Context(), "level", "stale", time.Hour))
	Must(a.Put(t.Context(), "cleared", "on", time.Hour))
	Eventually(t, "another replica sees the switch", sees(b, "cleared", "on"))
	Must(a.Put(t.Context(), "cleared", "", time.Millisecond)) // b is unlikely to hear of this in time

	server.Kill()
	fails(t, b, hourly("k", 1, 1))
	Equal(t, "switch kept in the outage", sees(b, "level", "stale")(), true)
	server.Restart()
	Eventually(t, "a new replica sees the switch", sees(open(t, server.Client(), Config{}), "level", "stale"))
	Eventually(t, "the cleared switch is cleared everywhere", sees(b, "cleared", ""))
	Equal(t, "the cleared switch stayed cleared", sees(a, "cleared", "")(), true)
}

func TestCrowdedCPUIsNoOutage(t *testing.T) {
	link := redistest.DefaultLink(t)
	link.Delay = 0 // the delaying proxy runs in this process, so crowding it would be a real outage of the network
	s := open(t, link.Start(t).Client(), Config{Timeout: 100 * time.Millisecond})
	awaitWorking(t, s, "k")
	var stop atomic.Bool
	defer stop.Store(true)
	for range 15 * runtime.GOMAXPROCS(0) { // each holds a core for 10 ms at a time
		go func() {
			for !stop.Load() {
				continue
			}
		}()
	}
	for range 5 {
		_, err := s.Charge(t.Context(), []store.Charge{hourly("k", 10, 1)}, make([]store.Result, 1))
		Equal(t, "error", err, nil)
	}
}
