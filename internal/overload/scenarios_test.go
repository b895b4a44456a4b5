package overload

import (
	"flag"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/scupper-go/scupper/internal/load"
)

var seeds = flag.Int("seeds", 2, "simulate each scenario with this many seeds")

const sec = time.Second

// simulate plays a scenario for each seed, with priorities in use and without.
func simulate(t *testing.T, name string, play func(*testing.T, *world)) {
	simulateRanked(t, name, false, play)
	simulateRanked(t, name, true, play)
}

func simulateRanked(t *testing.T, name string, ranked bool, play func(*testing.T, *world)) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprintf("%s/%d/ranked=%v", name, seed, ranked), func(t *testing.T) {
			t.Parallel()
			w := newWorld(seed)
			w.core.Ranked = ranked
			play(t, w)
		})
	}
}

func atLeast[T float64 | time.Duration](t *testing.T, what string, got, want T) {
	t.Helper()
	if got < want {
		t.Errorf("%s = %v, want at least %v", what, got, want)
	}
}

func atMost[T float64 | time.Duration](t *testing.T, what string, got, want T) {
	t.Helper()
	if got > want {
		t.Errorf("%s = %v, want at most %v", what, got, want)
	}
}

// goodput is the percentage of capacity that was served between two times.
func (w *world) goodput(name string, from, until time.Duration, capacity float64) float64 {
	return math.Round(100 * float64(len(w.samples[name].Between(from, until).Where(load.Sample.Served))) / (until - from).Seconds() / capacity)
}

func (w *world) served(name string, from time.Duration) float64 {
	return w.samples[name].Between(from, math.MaxInt64).Percent(load.Sample.Served)
}

func (w *world) logNormal(mean time.Duration, sigma float64) func() time.Duration {
	return func() time.Duration {
		return time.Duration(float64(mean) * math.Exp(sigma*w.random.NormFloat64()-sigma*sigma/2))
	}
}

func (w *world) tenSlots() handler { return w.pool(pool{slots: 10, latency: always(20 * ms)}) }

func TestFloods(t *testing.T) {
	for name, s := range map[string]struct {
		handler  func(*world) handler
		capacity float64
		routes   int
		settle   time.Duration
		goodput  map[float64]float64 // by load
		p99      time.Duration
	}{
		"cpu 2ms":    {func(w *world) handler { return w.burn(2 * ms) }, 496, 1, sec, map[float64]float64{2: 95, 5: 88, 10: 78}, 50 * ms},
		"cpu 0.2ms":  {func(w *world) handler { return w.burn(200 * time.Microsecond) }, 4650, 1, sec, map[float64]float64{2: 80, 5: 60}, 50 * ms},
		"cpu 30ms":   {func(w *world) handler { return w.burn(30 * ms) }, 33.3, 1, sec, map[float64]float64{2: 90, 10: 90}, deadline},
		"cpu 100ms":  {func(w *world) handler { return w.burn(100 * ms) }, 10, 1, 6 * sec, map[float64]float64{5: 60}, deadline},
		"pool":       {(*world).tenSlots, 500, 1, sec, map[float64]float64{2: 95, 5: 95, 10: 95}, 70 * ms},
		"mixed":      {func(w *world) handler { return w.burn(ms).then(w.tenSlots()) }, 500, 1, sec, map[float64]float64{2: 95, 5: 95, 10: 95}, 70 * ms},
		"mild":       {(*world).tenSlots, 500, 1, 3 * sec, map[float64]float64{1.2: 95}, 150 * ms},
		"50 routes":  {(*world).tenSlots, 500, 50, 2 * sec, map[float64]float64{2: 92, 5: 92}, 100 * ms},
		"half pool":  {func(w *world) handler { return w.either(0.5, w.burn(ms/2), w.tenSlots()) }, 1000, 1, 4 * sec, map[float64]float64{2: 88, 5: 88}, 120 * ms},
		"slow pool":  {func(w *world) handler { return w.pool(pool{slots: 100, latency: always(200 * ms)}) }, 500, 1, 3 * sec, map[float64]float64{2: 88, 5: 88}, deadline},
		"small pool": {func(w *world) handler { return w.pool(pool{slots: 2, latency: always(40 * ms)}) }, 50, 1, 3 * sec, map[float64]float64{2: 88, 10: 88}, 350 * ms},
		"stubborn pool": {func(w *world) handler {
			return w.pool(pool{slots: 10, latency: always(20 * ms), stubborn: true})
		}, 500, 1, 2 * sec, map[float64]float64{2: 95, 10: 95}, 70 * ms},
		"noisy unfair pool": {func(w *world) handler {
			return w.pool(pool{slots: 10, latency: w.logNormal(20*ms, 0.8), unfair: true})
		}, 500, 1, 3 * sec, map[float64]float64{2: 88, 5: 88}, 250 * ms},
	} {
		for times, want := range s.goodput {
			for _, warmUp := range []time.Duration{0, 2 * sec} {
				simulate(t, fmt.Sprintf("%s at %vx after %v", name, times, warmUp), func(t *testing.T, w *world) {
					from, until := warmUp+s.settle, warmUp+s.settle+6*sec
					flood := traffic{name: "all", handler: s.handler(w), rate: s.capacity / 2, routes: s.routes, until: until}
					flood.surge, flood.surgeFrom = times*2, warmUp
					w.send(flood)
					w.run(until)
					atLeast(t, "goodput", w.goodput("all", from, until, s.capacity), want)
					atMost(t, "p99", w.samples["all"].Between(from, until).Quantile(0.99), s.p99)
				})
			}
		}
	}
}

func TestHealthyServicesAreNotShed(t *testing.T) {
	for name, s := range map[string]struct {
		handler func(*world) handler
		rate    float64
		refused float64
	}{
		"cpu 2ms":        {func(w *world) handler { return w.burn(2 * ms) }, 350, 0.1},
		"cpu 0.2ms":      {func(w *world) handler { return w.burn(200 * time.Microsecond) }, 3200, 0.1},
		"pool":           {(*world).tenSlots, 350, 0.1},
		"noisy pool":     {func(w *world) handler { return w.pool(pool{slots: 10, latency: w.logNormal(20*ms, 0.8)}) }, 350, 0.1},
		"cold io":        {func(w *world) handler { return w.sleep(always(300 * ms)) }, 667, 0},
		"noisy io":       {func(w *world) handler { return w.sleep(w.logNormal(100*ms, 0.8)) }, 667, 0.1},
		"quick and slow": {func(w *world) handler { return w.either(0.5, w.burn(ms), w.sleep(always(300*ms))) }, 667, 0.1},
		"rarely slow":    {func(w *world) handler { return w.either(0.9, w.burn(ms), w.sleep(always(300*ms))) }, 667, 0.1},
		"step": {func(w *world) handler {
			return w.sleep(func() time.Duration { return 20*ms + 280*ms*min(w.elapsed()/(3*sec), 1) })
		}, 667, 0.1},
		"creep": {func(w *world) handler {
			return w.sleep(func() time.Duration { return 20*ms + min(max(w.elapsed()-2*sec, 0), 3*sec)*28/300 })
		}, 667, 0.5},
		"noisy creep": {func(w *world) handler {
			return w.sleep(func() time.Duration { return w.logNormal(20*ms+min(max(w.elapsed()-2*sec, 0), 3*sec)*18/300, 0.3)() })
		}, 667, 2},
		"busy neighbour": {func(w *world) handler { w.hog(); return w.burn(2 * ms) }, 350, 2},
	} {
		simulate(t, name, func(t *testing.T, w *world) {
			w.send(traffic{name: "all", handler: s.handler(w), rate: s.rate, until: 10 * sec})
			w.run(10 * sec)
			atMost(t, "percent refused", w.samples["all"].Percent(load.Sample.Refused), s.refused)
		})
	}
}

var bottlenecks = map[string]func(*world) handler{
	"cpu": func(w *world) handler { return w.burn(2 * ms) }, "pool": (*world).tenSlots,
}

func TestTheRightRequestsAreServed(t *testing.T) {
	for name, s := range map[string]struct {
		good, flood traffic
		served      float64
	}{
		"critical":       {traffic{rate: 50, importance: 2}, traffic{keys: 1000}, 99.9},
		"first attempts": {traffic{rate: 200}, traffic{keys: 1000, retry: true}, 99},
		"light clients":  {traffic{rate: 140, keys: 100}, traffic{keys: 4}, 99},
		"rotating keys":  {traffic{rate: 140, keys: 100}, traffic{keys: -1}, 95},
		"a pool of keys": {traffic{rate: 100, keys: 100}, traffic{keys: 5000}, 70},
		"critical flood": {traffic{rate: 140, keys: 100, importance: 2}, traffic{keys: 4, importance: 2}, 99},
	} {
		for kind, handler := range bottlenecks {
			simulate(t, name+" on "+kind, func(t *testing.T, w *world) {
				good, flood, h := s.good, s.flood, handler(w)
				good.name, good.handler, good.until = "good", h, 8*sec
				flood.name, flood.handler, flood.rate, flood.from, flood.until = "flood", h, 2500, 2*sec, 8*sec
				w.send(good)
				w.send(flood)
				w.run(8 * sec)
				atLeast(t, "percent served", w.served("good", 3*sec), s.served)
				atLeast(t, "goodput", w.goodput("good", 3*sec, 8*sec, 500)+w.goodput("flood", 3*sec, 8*sec, 500), 88)
			})
		}
	}
}

func TestFullPoolDoesNotShedOtherRoutes(t *testing.T) {
	simulate(t, "", func(t *testing.T, w *world) {
		others := []traffic{
			{name: "quick", rate: 2000, handler: w.burn(ms / 20)},
			{name: "rare", rate: 2, handler: w.sleep(always(5 * ms))},
			{name: "slow", rate: 400, handler: w.sleep(w.logNormal(100*ms, 0.3))},
			{name: "other pool", rate: 200, handler: w.tenSlots()},
		}
		for _, other := range others {
			other.until, other.importance = 10*sec, -1
			w.send(other)
		}
		w.send(traffic{name: "flood", rate: 2500, from: 2 * sec, until: 10 * sec, handler: w.tenSlots()})
		w.run(10 * sec)
		for _, other := range others {
			atLeast(t, other.name, w.served(other.name, 0), 100)
		}
		atLeast(t, "goodput", w.goodput("flood", 3*sec, 10*sec, 500), 95)
	})
}

func TestOnsetAndRecovery(t *testing.T) {
	for kind, handler := range bottlenecks {
		for _, times := range []float64{2, 10} {
			simulate(t, fmt.Sprint(kind, times), func(t *testing.T, w *world) {
				w.send(traffic{name: "all", handler: handler(w), rate: 250, surge: 2 * times, surgeFrom: 2 * sec, surgeUntil: 5 * sec, until: 10 * sec})
				w.run(10 * sec)
				refusals, first := w.samples["all"].Where(load.Sample.Refused), time.Hour
				for _, s := range refusals {
					first = min(first, s.Due+s.Latency)
				}
				atMost(t, "first refusal", first-2*sec, 350*ms)
				atMost(t, "last refusal", refusals[len(refusals)-1].Due-5*sec, 250*ms)
				atMost(t, "the limit afterwards", float64(w.core.Limit()), 0)
			})
		}
	}
}

func TestChangesUnderOverload(t *testing.T) {
	simulate(t, "pool becomes healthy and slow", func(t *testing.T, w *world) {
		before, later := w.tenSlots(), w.sleep(always(300*ms))
		w.send(traffic{name: "all", rate: 1000, until: 16 * sec, handler: func(gone time.Duration, done func()) {
			if w.elapsed() < 4*sec {
				before(gone, done)
			} else {
				later(gone, done)
			}
		}})
		w.run(16 * sec)
		atLeast(t, "percent served", w.served("all", 12*sec), 99)
	})
	for name, slow := range map[string]time.Duration{"dip": 100 * ms, "stall": 2 * sec} {
		simulate(t, name, func(t *testing.T, w *world) {
			w.send(traffic{name: "all", rate: 350, until: 10 * sec, handler: w.pool(pool{slots: 10, latency: func() time.Duration {
				if e := w.elapsed(); e > 2*sec && e < 4*sec {
					return min(slow, 4*sec-e+20*ms)
				}
				return 20 * ms
			}})})
			w.run(10 * sec)
			atLeast(t, "percent served afterwards", w.served("all", 5*sec), 99)
		})
	}
	simulate(t, "healthy I/O stalls", func(t *testing.T, w *world) {
		w.send(traffic{name: "all", rate: 667, until: 10 * sec, handler: w.sleep(func() time.Duration {
			if e := w.elapsed(); e > 2*sec && e < 5*sec {
				return time.Hour
			}
			return 300 * ms
		})})
		w.run(10 * sec)
		atLeast(t, "percent served afterwards", w.served("all", 6*sec), 99)
	})
	simulate(t, "another route has a hiccup", func(t *testing.T, w *world) {
		w.send(traffic{name: "flood", rate: 1500, until: 10 * sec, handler: w.tenSlots()})
		w.send(traffic{name: "other", rate: 200, importance: -1, until: 10 * sec, handler: w.sleep(func() time.Duration {
			if e := w.elapsed(); e > 2*sec && e < 2200*ms {
				return 40 * ms
			}
			return 5 * ms
		})})
		w.run(10 * sec)
		atLeast(t, "percent served afterwards", w.served("other", 4*sec), 100)
	})
	simulate(t, "one-off paths have filled the table", func(t *testing.T, w *world) {
		w.send(traffic{name: "slugs", rate: 600, routes: 10_000, until: 2 * sec, handler: w.burn(ms / 10)})
		w.send(traffic{name: "flood", rate: 1500, from: 2 * sec, until: 6 * sec, handler: w.tenSlots()})
		w.send(traffic{name: "other", rate: 100, importance: -1, from: 2 * sec, until: 6 * sec, handler: w.sleep(always(5 * ms))})
		w.run(6 * sec)
		atLeast(t, "percent served", w.served("other", 0), 100)
	})
	simulate(t, "a third of the calls hang", func(t *testing.T, w *world) {
		healthy := w.sleep(always(20 * ms))
		broken := w.either(0.33, w.sleep(always(time.Hour)), healthy)
		w.send(traffic{name: "all", rate: 500, until: 12 * sec, handler: func(gone time.Duration, done func()) {
			if w.elapsed() < 2*sec {
				healthy(gone, done)
			} else {
				broken(gone, done)
			}
		}})
		w.run(12 * sec)
		atLeast(t, "percent served", w.served("all", 6*sec), 62)
	})
	simulate(t, "requests that never end", func(t *testing.T, w *world) {
		never := func(time.Duration, func()) {}
		w.send(traffic{name: "all", rate: 2500, until: 12 * sec, handler: w.either(0.005, never, w.tenSlots())})
		w.run(12 * sec)
		atLeast(t, "goodput", w.goodput("all", 3*sec, 12*sec, 500), 85)
	})
}

func TestQuietSpellDoesNotSetTheBaseline(t *testing.T) {
	simulate(t, "", func(t *testing.T, w *world) {
		quick, mix := w.burn(ms/20), w.either(0.5, w.burn(ms), w.sleep(always(300*ms)))
		w.send(traffic{name: "all", rate: 2, surge: 300, surgeFrom: 20 * sec, until: 30 * sec, handler: func(gone time.Duration, done func()) {
			if w.elapsed() < 20*sec {
				quick(gone, done)
			} else {
				mix(gone, done)
			}
		}})
		w.run(30 * sec)
		atLeast(t, "percent served", w.served("all", 0), 100)
	})
}

func TestHalfAnHourOfOverloadDoesNotDrift(t *testing.T) {
	const length = 30 * time.Minute
	for _, times := range []float64{1.2, 3} {
		t.Run(fmt.Sprint(times), func(t *testing.T) {
			t.Parallel()
			w := newWorld(1)
			w.send(traffic{
				name: "all", rate: 50, surge: 2 * times, surgeUntil: length, until: length + 20*sec,
				handler: w.pool(pool{slots: 5, latency: w.logNormal(50*ms, 0.3)}),
			})
			w.run(length + 20*sec)
			for from := time.Minute; from < length; from += 7 * time.Minute {
				atLeast(t, "goodput", w.goodput("all", from, from+time.Minute, 100), 90)
				atMost(t, "median", w.samples["all"].Between(from, from+time.Minute).Quantile(0.5), 150*ms)
			}
			atLeast(t, "percent served afterwards", w.served("all", length+sec), 100)
		})
	}
}
