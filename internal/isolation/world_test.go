package isolation

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper/internal/guard"
)

var seeds = flag.Uint64("seeds", 1, "play this many seeds; each has half of the villains, in turn")

const (
	ordinaryClients = 100
	length          = 12 * time.Second
	slowTakes       = 3 * time.Second
	patience        = 5 * time.Second
)

// A conduct is what a client's calls do to the dependency.
type conduct uint8

const (
	ordinary conduct = iota // a few fail, but only at the first attempt
	greedy                  // the same, but there are many
	failing
	slow
	hanging
)

func (c conduct) String() string {
	return [...]string{"ordinary", "greedy", "failing", "slow", "hanging"}[c]
}

// call is one piece of work.
type call struct {
	id       int
	address  string
	conduct  conduct
	takes    time.Duration
	unlucky  atomic.Bool // its next attempt fails
	finished chan struct{}
}

var errFailed = errors.New("the dependency failed")

// run is the dependency's side of a call.
func (c *call) run(ctx context.Context) error {
	takes := [...]time.Duration{slow: slowTakes, hanging: time.Hour}[c.conduct]
	if err := guard.Sleep(ctx, c.takes+takes); err != nil {
		return err
	}
	if c.conduct == failing || c.unlucky.Swap(false) {
		return errFailed
	}
	return nil
}

// world is a guard, the calls that are sent through it, and the goroutines that they take.
type world struct {
	*testing.T
	ctx     context.Context // it ends when the last call has
	running sync.WaitGroup
	calls   sync.Map // by id
}

// A way sends a call through a guard, and reports whether it went well.
type way func(context.Context, *call) bool

// villain is the misbehaving client.
type villain struct {
	conduct conduct
	rate    float64
	from    time.Duration // the ordinary clients start at one second
}

// excused returns the time before which the ordinary clients' calls need not go well. It is zero, unless the
// villain takes every permit of a bulkhead before anyone else has been seen. A lone client may have them all,
// the cap is never exceeded, and nothing can end a permit's work, so nobody has a place until one is released.
func (v villain) excused(subject string) time.Duration {
	if !strings.HasPrefix(subject, "bulkhead permit/") || v.from > 0 || v.rate < 100 {
		return 0
	}
	return [...]time.Duration{slow: slowTakes, hanging: patience}[v.conduct]
}

// starts is when each of some calls began.
type starts []time.Duration

func (s starts) since(from time.Duration) (n int) {
	for _, began := range s {
		if began >= from {
			n++
		}
	}
	return n
}

// play returns the calls of the ordinary clients that went well, each making one a second.
func play(t *testing.T, seed uint64, build func(*world) way, v villain) (good starts) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		w := &world{T: t, ctx: ctx}
		send := build(w)
		var calling sync.WaitGroup
		var ids atomic.Int64
		var mu sync.Mutex
		opening := time.Now()
		stream := func(c conduct, rate float64, from time.Duration, address func(*rand.Rand) string) {
			random, end := rand.New(rand.NewPCG(seed, uint64(c))), time.Now().Add(length)
			for time.Sleep(from); rate > 0 && time.Now().Before(end); time.Sleep(time.Duration(random.ExpFloat64() / rate * 1e9)) {
				next := &call{id: int(ids.Add(1)), address: address(random), conduct: c, finished: make(chan struct{})}
				next.takes = time.Duration((5 + 10*random.Float64()) * 1e6)
				next.unlucky.Store(random.Float64() < 0.03)
				w.calls.Store(next.id, next)
				calling.Go(func() {
					ctx, cancel := context.WithTimeout(ctx, patience)
					defer cancel()
					began := time.Since(opening)
					if send(ctx, next) && c == ordinary {
						mu.Lock()
						defer mu.Unlock()
						good = append(good, began)
					}
				})
			}
		}
		calling.Go(func() {
			stream(ordinary, ordinaryClients, time.Second, func(r *rand.Rand) string { return fmt.Sprint("198.51.100.", r.IntN(ordinaryClients)) })
		})
		calling.Go(func() { stream(v.conduct, v.rate, v.from, func(*rand.Rand) string { return "203.0.113.66" }) })
		calling.Wait()
		stop()
		w.running.Wait()
		time.Sleep(time.Hour) // the guards' timers run out
	})
	return good
}

func TestOneClientDoesNotHarmTheOthers(t *testing.T) {
	var villains []villain
	for _, from := range []time.Duration{0, 4 * time.Second} {
		villains = append(villains, villain{greedy, 500, from})
		for _, c := range []conduct{failing, slow, hanging} {
			villains = append(villains, villain{c, 19, from}, villain{c, 300, from})
		}
	}
	for name, build := range subjects() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := range *seeds {
				baseline := play(t, seed, build, villain{})
				if len(baseline) < 1000 {
					t.Fatalf("seed %d: only %d calls went well with nobody misbehaving", seed, len(baseline))
				}
				for i, v := range villains {
					if (i+len(name)+int(seed))%2 == 1 {
						continue
					}
					from := v.excused(name)
					if alone, beside := baseline.since(from), play(t, seed, build, v).since(from); 100*beside < 99*alone {
						t.Errorf("seed %d: %d calls went well alone, and %d beside a %v client at %v/s from %v", seed, alone, beside, v.conduct, v.rate, v.from)
					}
				}
			}
		})
	}
}
