package bulkhead_test

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/scupper-go/scupper/bulkhead"
	. "github.com/scupper-go/scupper/internal/testkit"
)

// freePlaces takes every place that one caller can get, gives them back, and returns how many there were.
func freePlaces(b *bulkhead.Bulkhead) (n int) {
	for {
		permit, err := b.Acquire(context.Background(), "")
		if err != nil {
			return n
		}
		defer permit.Release() //nolint:gocritic // all are held until the end
		n++
	}
}

func TestLentPlacesKeepTheCapExact(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const most = 64
		b := Must(bulkhead.New(bulkhead.Config{MaxConcurrent: most}))
		var running, admitted, refused atomic.Int64
		var workers sync.WaitGroup
		for worker := range uint64(6) {
			workers.Go(func() {
				random := rand.New(rand.NewPCG(1, worker))
				for range 2000 {
					burst := 1
					switch random.IntN(200) {
					case 0:
						burst = 2 * most
					case 1:
						_ = b.Resize(bulkhead.Size{MaxConcurrent: 1 + random.IntN(most)})
					}
					var permits []bulkhead.Permit
					for range burst {
						permit, err := b.Acquire(context.Background(), "")
						if err != nil {
							refused.Add(1)
							continue
						}
						admitted.Add(1)
						permits = append(permits, permit)
						if n := running.Add(1); n > most {
							t.Errorf("%d are running", n)
						}
					}
					for _, permit := range permits {
						running.Add(-1)
						permit.Release()
					}
				}
			})
		}
		workers.Wait()
		if s := b.Stats(); s.InFlight != 0 || int64(s.Admitted) != admitted.Load() || int64(s.Refused) != refused.Load() {
			t.Errorf("stats are %+v, want %d admitted and %d refused", s, admitted.Load(), refused.Load())
		}
		for _, size := range []int{most, 3, 40} {
			_ = b.Resize(bulkhead.Size{MaxConcurrent: size})
			for range 500 {
				Must(b.Acquire(context.Background(), "")).Release()
			}
			if got := freePlaces(b); got != size {
				t.Errorf("a cap of %d admits %d", size, got)
			}
		}
	})
}
