package breaker_test

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/breaker"
	. "github.com/scupper-go/scupper/internal/testkit"
)

// rush makes n calls at one instant, all ending with err, and returns how many were let through.
func (r rig) rush(n int, err error) (admitted int) {
	for range n {
		_ = r.Do(context.Background(), "", func(context.Context) error {
			admitted++
			return err
		})
	}
	return admitted
}

func TestABusyCircuitDecidesOnEveryCall(t *testing.T) {
	const busy = 1000
	with(t, "failures", breaker.Config{}, func(r rig) {
		defer time.Sleep(sec) // for the clock's timer
		r.rush(busy, nil)
		if got := r.rush(2*busy, errDown); got != busy {
			r.t.Errorf("it opened after %d failures, want as many as its %d successes", got, busy)
		}
		if stats := r.Stats(); stats.Admitted != 2*busy || stats.Refused != busy {
			r.t.Errorf("stats are %+v", stats)
		}
	})
	with(t, "a window of calls", breaker.Config{WindowCalls: 100}, func(r rig) {
		defer time.Sleep(sec)
		r.rush(busy, nil)
		r.rush(49, errDown)
		r.rush(busy, nil)
		if got := r.rush(busy, errDown); got != 50 {
			r.t.Errorf("it opened after %d failures, want 50", got)
		}
	})
	with(t, "hangs", breaker.Config{}, func(r rig) {
		r.rush(busy, nil)
		for range 3 {
			Must(r.Acquire(context.Background(), ""))
		}
		time.Sleep(sec - 10*ms)
		before := r.State("")
		time.Sleep(20 * ms)
		if after := r.State(""); before != breaker.StateClosed || after != breaker.StateOpen {
			r.t.Errorf("it is %v just before a second and %v just after", before, after)
		}
	})
	with(t, "forced", breaker.Config{}, func(r rig) {
		defer time.Sleep(sec)
		r.rush(busy, nil)
		r.ForceOpen("")
		whileOpen := r.rush(busy, nil)
		r.Reset("")
		if afterwards := r.rush(busy, nil); whileOpen != 0 || afterwards != busy {
			r.t.Errorf("%d calls passed while it was open, and %d afterwards", whileOpen, afterwards)
		}
	})
}

func TestStatsAreExactUnderConcurrentCalls(t *testing.T) {
	with(t, "seeded", breaker.Config{OpenFor: 5 * ms}, func(r rig) {
		defer time.Sleep(sec)
		var admitted, refused atomic.Uint64
		var workers sync.WaitGroup
		for worker := range uint64(6) {
			workers.Go(func() {
				random := rand.New(rand.NewPCG(1, worker))
				ctx := scupper.WithClient(context.Background(), string(rune('a'+worker)))
				for range 4000 {
					permit, err := r.Acquire(ctx, "")
					if err != nil {
						refused.Add(1)
					} else {
						admitted.Add(1)
					}
					switch n := random.IntN(1000); {
					case n == 0:
						r.ForceOpen("")
						time.Sleep(ms)
						r.Reset("")
					case n < 5:
						time.Sleep(ms)
					case n < 10:
						r.Stats()
					case n < 30:
						err = errDown
					}
					permit.Done(err)
				}
			})
		}
		workers.Wait()
		if stats := r.Stats(); stats.Admitted != admitted.Load() || stats.Refused != refused.Load() {
			r.t.Errorf("stats are %+v, want %d admitted and %d refused", stats, admitted.Load(), refused.Load())
		}
		time.Sleep(time.Minute)
		if state := r.State(""); state != breaker.StateClosed {
			r.t.Errorf("it is %v, as if calls that ended were hanging", state)
		}
	})
}
