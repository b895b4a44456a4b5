// Package oracle tests a store's buckets against golang.org/x/time/rate, on a
// clock that the test moves.
package oracle

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/scupper-go/scupper/store"
)

// Compare plays seeded timelines on buckets and on rate.Limiter. advance moves
// the store's clock, always by whole microseconds.
func Compare(t *testing.T, buckets store.Buckets, timelines int, advance func(time.Duration)) {
	periods := []time.Duration{250 * time.Millisecond, time.Second, 7 * time.Second, time.Minute, 30 * 24 * time.Hour}
	counts := []int{1, 3, 10, 997, 65535}
	admitted, refused := 0, 0
	for seed := range timelines {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		c := store.Charge{
			Name: "oracle", Key: strconv.Itoa(seed), Burst: 1 + random.IntN(20),
			Count: counts[seed%len(counts)], Per: periods[seed/len(counts)%len(periods)],
		}
		token := float64(c.Per) / float64(c.Count)
		model, now := rate.NewLimiter(rate.Limit(1e9/token), c.Burst), time.Unix(0, 0)
		for step := range 60 {
			if random.IntN(3) == 0 {
				pause := time.Duration(random.ExpFloat64() * 3 * token).Round(time.Microsecond)
				advance(pause)
				now = now.Add(pause)
			}
			c.Cost = 1 + random.IntN(min(c.Burst, 4))
			results, tokens := make([]store.Result, 1), model.TokensAt(now)
			got, err := buckets.Charge(t.Context(), []store.Charge{c}, results)
			if want := model.AllowN(now, c.Cost); err != nil || got != want {
				t.Fatalf("seed %d step %d: %+v with %v tokens: got %v, %v; want %v", seed, step, c, tokens, got, err, want)
			}
			wait, left := max(0, float64(c.Cost)-tokens)*token, model.TokensAt(now)
			if r := results[0]; math.Abs(float64(r.Wait)-wait) > 2+token*1e-9 || math.Abs(float64(r.Remaining)+0.5-left) > 0.501 {
				t.Fatalf("seed %d step %d: %+v: got %+v, want a wait of %v and %v tokens", seed, step, c, r, time.Duration(wait), left)
			}
			if got {
				admitted++
			} else {
				refused++
			}
		}
	}
	if min(admitted, refused) < timelines*5 {
		t.Errorf("%d admitted and %d refused: the timelines do not test both", admitted, refused)
	}
}
