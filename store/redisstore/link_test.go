package redisstore

import (
	"fmt"
	"log/slog"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/scupper-go/scupper/internal/redistest"
	. "github.com/scupper-go/scupper/internal/testkit"
)

// burst charges a key from many goroutines, spread out so that the pool grows.
func burst(t *testing.T, s *Store, callers int) {
	Parallel(callers, func(i int) {
		time.Sleep(time.Duration(i/10) * time.Millisecond)
		if _, err := charge(s, hourly(strconv.Itoa(i%4), 1000, 1)); err != nil {
			t.Error(err)
		}
	})
}

func TestHealthyServerIsNoOutageFromColdOrAfterIdleCloses(t *testing.T) {
	const far = 60 * time.Millisecond
	for _, link := range []redistest.Link{{}, {TLS: true}, {TLS: true, Delay: 20 * time.Millisecond}, {Delay: far}, {TLS: true, Delay: far}} {
		for _, clustered := range []bool{false, true} {
			if clustered && (!link.TLS || link.Delay != far) {
				continue
			}
			t.Run(fmt.Sprintf("%+v cluster=%v", link, clustered), func(t *testing.T) {
				t.Parallel()
				var client redis.UniversalClient
				var servers []*redistest.Server
				if clustered {
					cluster := link.StartCluster(t)
					client, servers = cluster.Client(), cluster.Masters
				} else {
					server := link.Start(t)
					client, servers = server.Client(), []*redistest.Server{server}
				}
				// A server this far away is given the default. One nearby has no round
				// trips to spare for a busy machine.
				events := new(Events)
				config := Config{Timeout: brisk, Observer: events}
				if link.Delay == far {
					config.Timeout = 100 * time.Millisecond
				}
				s := open(t, client, config)
				burst(t, s, 200)
				for range 2 {
					awaitPoll(t, servers)
					for _, server := range servers {
						server.Do("client", "kill", "type", "normal")
					}
					time.Sleep(link.Delay) // for the client's side to be closed
					burst(t, s, 200)
				}
				for key := range 4 {
					Equal(t, "tokens", remaining(s, strconv.Itoa(key), 1000), 850)
				}
				Equal(t, "states", events.States(), "")
			})
		}
	}
}

// awaitPoll returns once a store's background poll has just been answered, so that
// its connections are idle.
func awaitPoll(t *testing.T, servers []*redistest.Server) {
	scripts := func() (n int) {
		for _, server := range servers {
			n += server.Calls("evalsha")
		}
		return n
	}
	before := scripts()
	Eventually(t, "the store polls", func() bool { return scripts() > before })
	time.Sleep(pollInterval / 5)
}

func TestServerFartherThanTheTimeoutIsAnOutage(t *testing.T) {
	t.Parallel()
	server := redistest.Link{Delay: 300 * time.Millisecond}.Start(t)
	s := Must(New(server.Client(), Config{Timeout: 10 * time.Millisecond, Logger: slog.New(slog.DiscardHandler)}))
	defer s.Close()
	fails(t, s, hourly("k", 5, 1))
}

func TestFleetThatStartsDuringAnOutageGuessesItsSize(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	server.Kill()
	s := open(t, server.Client(), Config{Timeout: brisk})
	fails(t, s, hourly("k", 5, 1))
	Equal(t, "replicas assumed", s.Replicas("api"), 10)
	Equal(t, "after two minutes", guessReplicas(2*time.Minute), 5)
	Equal(t, "after an hour", guessReplicas(time.Hour), 2)

	server.Restart()
	Eventually(t, "the replica is counted", func() bool { return s.Counted("api") })
	server.Kill()
	fails(t, s, hourly("k", 5, 1))
	Equal(t, "replicas in the next outage", s.Replicas("api"), 1)
}
