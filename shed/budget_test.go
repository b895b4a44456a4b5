package shed

import (
	"context"
	"errors"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper/internal/clock"
)

func TestABudgetBehavesAsWithTimeoutDoes(t *testing.T) {
	for seed := range uint64(300) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			parent, leave := context.WithCancelCause(t.Context())
			defer leave(nil)
			want, cancel := context.WithTimeout(parent, 10*time.Second)
			defer cancel()
			got := &budgeted{Context: parent, ends: clock.Now() + 10*time.Second}
			defer got.cancel()

			var child context.Context
			for step := range 8 {
				switch random.IntN(12) {
				case 0:
					leave(errors.New("left"))
				case 1:
					cancel()
					got.cancel()
				case 2:
					var stop context.CancelFunc
					child, stop = context.WithTimeout(got, time.Hour)
					t.Cleanup(stop)
				case 3:
					a, _ := got.Deadline()
					if b, _ := want.Deadline(); !a.Equal(b) {
						t.Fatalf("seed %d: deadline is %v, want %v", seed, a, b)
					}
				default:
					time.Sleep(3 * time.Second)
				}
				synctest.Wait()
				if !errors.Is(context.Cause(got), context.Cause(want)) || !errors.Is(got.Err(), want.Err()) || child != nil && !errors.Is(child.Err(), want.Err()) {
					t.Fatalf("seed %d, step %d: ended with %v, want %v", seed, step, context.Cause(got), context.Cause(want))
				}
			}
		})
	}
}
