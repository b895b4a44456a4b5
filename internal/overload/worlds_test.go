package overload_test

import (
	"flag"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
)

var (
	worlds    = flag.Int("worlds", 40, "generate this many worlds of each sort")
	firstSeed = flag.Uint64("seed", 0, "the seed of the first world")
	targets   = flag.Bool("targets", false, "hold the worlds to the targets, not all of which are met")
)

// bound returns a target, or else what the default sample reaches, so that it cannot get worse unnoticed.
func bound(target, reached float64) float64 {
	if *targets {
		return target
	}
	return reached
}

// eachWorld plays the worlds on every core, and returns their results in order.
func eachWorld[T any](play func(seed uint64) T) []T {
	results := make([]T, *worlds)
	var next atomic.Int64
	var running sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		running.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(results)); i = next.Add(1) - 1 {
				results[i] = play(*firstSeed + uint64(i))
			}
		})
	}
	running.Wait()
	return results
}

func share(values []float64, match func(float64) bool) float64 {
	count := 0
	for _, value := range values {
		if match(value) {
			count++
		}
	}
	return 100 * float64(count) / float64(len(values))
}

func spread(t *testing.T, what string, values []float64) {
	t.Helper()
	t.Logf("%-16s least %6.2f  1%% %6.2f  5%% %6.2f  25%% %6.2f  median %6.2f  99%% %6.2f  most %6.2f", what, quantile(values, 0), quantile(values, 0.01),
		quantile(values, 0.05), quantile(values, 0.25), quantile(values, 0.5), quantile(values, 0.99), quantile(values, 1))
}

func atLeast[T ~float64 | ~int64](t *testing.T, what string, got, want T) {
	t.Helper()
	if got < want {
		t.Errorf("%s = %v, want at least %v", what, got, want)
	}
}

func atMost[T ~float64 | ~int64](t *testing.T, what string, got, want T) {
	t.Helper()
	if got > want {
		t.Errorf("%s = %v, want at most %v", what, got, want)
	}
}

func TestWorldsUnderFlood(t *testing.T) {
	var users, goodputs []float64
	for _, score := range eachWorld(func(seed uint64) floodScore {
		f := newFlood(seed)
		score := f.play(seed)
		if score.users < 99 || score.goodput < 70 {
			t.Logf("seed %d: %.1f%% of users, %.0f%% goodput: %v", seed, score.users, score.goodput, f)
		}
		return score
	}) {
		users, goodputs = append(users, score.users), append(goodputs, score.goodput)
	}
	spread(t, "users served", users)
	spread(t, "goodput", goodputs)
	good := share(users, func(served float64) bool { return served >= 99 })
	t.Logf("%.1f%% of worlds serve 99%% of users", good)
	atLeast(t, "worlds that serve 99% of users", good, bound(95, 87.5))
	atLeast(t, "users served in the worst world", quantile(users, 0), 80)
	atLeast(t, "median goodput", quantile(goodputs, 0.5), 90)
}

// comparison is in percent.
type comparison struct{ refused, served, unguarded float64 }

func (h *healthy) compare(seed uint64) comparison {
	all := h.play(seed, true)
	return comparison{all.refused(), all.served(), h.play(seed, false).served()}
}

func TestWorldsThatAreHealthy(t *testing.T) {
	var refused, lost []float64
	for _, c := range eachWorld(func(seed uint64) comparison {
		h := newHealthy(seed)
		c := h.compare(seed)
		if c.unguarded == 100 && (c.refused > 0 || c.served < 99.9) {
			t.Logf("seed %d: %.2f%% refused, %.2f%% served: %v", seed, c.refused, c.served, h)
		}
		return c
	}) {
		if c.unguarded == 100 { // the others are not healthy after all
			refused, lost = append(refused, c.refused), append(lost, 100-c.served)
		}
	}
	spread(t, "refused", refused)
	spread(t, "not served", lost)
	clean := share(refused, func(refused float64) bool { return refused == 0 })
	t.Logf("%.1f%% of %d healthy worlds refuse nothing", clean, len(refused))
	atLeast(t, "worlds that refuse nothing", clean, 99)
	atMost(t, "refused in the worst world", quantile(refused, 1), 1)
}

func TestHealthyWorldsThatLookLikeFloods(t *testing.T) {
	for name, seed := range map[string]uint64{
		"a slowdown on 200 routes": 2024, "long polls on a route of their own": 1121, "long polls among other requests": 2417,
		"a busy neighbour and a pool": 2016, "a busy neighbour and quick work": 2187, "a pause": 1428,
		"a slowdown soon after the start": 1271,
	} {
		h := newHealthy(seed)
		atMost(t, "percent refused with "+name, h.play(seed, true).refused(), 0)
	}
}

func TestWorldsWithBurstsAroundCapacity(t *testing.T) {
	gains := eachWorld(func(seed uint64) float64 {
		h := newBursty(seed)
		c := h.compare(seed)
		if c.served < c.unguarded-1 {
			t.Logf("seed %d: %.1f%% served, and %.1f%% with no guard: %v", seed, c.served, c.unguarded, h)
		}
		return c.served - c.unguarded
	})
	mean := 0.0
	for _, gain := range gains {
		mean += gain / float64(len(gains))
	}
	spread(t, "points gained", gains)
	t.Logf("%.2f points more are served than with no guard, on average", mean)
	atLeast(t, "mean gain", mean, bound(0, -1))
}
