package overload

import (
	"fmt"
	"testing"
	"time"

	"github.com/scupper-go/scupper/internal/load"
)

func TestFloodDoesNotHoldUpTheFavoured(t *testing.T) {
	for _, s := range []struct {
		slots        int
		search       time.Duration
		warmUp, p99  time.Duration
		leastGoodput float64
	}{
		{5, 40 * ms, 3 * sec, 70 * ms, 70},
		{10, 20 * ms, 3 * sec, 40 * ms, 85},
		{10, 20 * ms, 0, 70 * ms, 85},
		{25, 40 * ms, 3 * sec, 70 * ms, 80},
	} {
		simulateRanked(t, fmt.Sprintf("%d slots after %v", s.slots, s.warmUp), true, func(t *testing.T, w *world) {
			query, capacity, until := w.sharedPool(pool{slots: s.slots}), float64(s.slots)/s.search.Seconds(), s.warmUp+16*sec
			w.send(traffic{name: "flood", rate: 10 * capacity, keys: 1000, from: s.warmUp, until: until, handler: query(w.logNormal(s.search, 0.1))})
			w.send(traffic{name: "reads", rate: 100, keys: 100, until: until, handler: query(w.logNormal(2*ms, 0.1))})
			w.send(traffic{name: "orders", rate: 25, keys: 100, importance: 2, until: until, handler: query(w.logNormal(5*ms, 0.1))})
			w.run(until)
			atLeast(t, "orders served", w.served("orders", 0), 100)
			atMost(t, "their p99", w.samples["orders"].Quantile(0.99), s.p99)
			atLeast(t, "reads served", w.served("reads", 0), 99)
			atLeast(t, "goodput", w.goodput("flood", s.warmUp+sec, until, capacity), s.leastGoodput)
		})
	}
}

func TestReserveOutlastsAStall(t *testing.T) {
	const stalls, resumes = 8 * sec, 9 * sec
	simulate(t, "", func(t *testing.T, w *world) {
		shared := w.sharedPool(pool{slots: 5})
		query := func(takes time.Duration) handler {
			return shared(func() time.Duration {
				if e := w.elapsed(); e > stalls && e < resumes {
					return resumes - e + takes
				}
				return takes
			})
		}
		w.send(traffic{name: "flood", rate: 1250, keys: 1000, from: 3 * sec, until: 12 * sec, handler: query(40 * ms)})
		w.send(traffic{name: "reads", rate: 100, keys: 100, until: 12 * sec, handler: query(2 * ms)})
		w.send(traffic{name: "orders", rate: 25, keys: 100, importance: 2, until: 12 * sec, handler: query(5 * ms)})
		w.run(12 * sec)
		atMost(t, "p95 afterwards", w.samples["orders"].Between(resumes+200*ms, 12*sec).Quantile(0.95), 45*ms)
	})
}

func TestNothingIsReservedForTheFavouredThatAreSlowAnyway(t *testing.T) {
	simulate(t, "", func(t *testing.T, w *world) {
		w.send(traffic{name: "flood", rate: 2500, from: 2 * sec, until: 12 * sec, handler: w.tenSlots()})
		w.send(traffic{name: "orders", rate: 50, importance: 2, until: 12 * sec, handler: w.sleep(func() time.Duration {
			return 5*ms + 35*ms*min(w.elapsed()/(4*sec), 1)
		})})
		w.run(12 * sec)
		atLeast(t, "goodput", w.goodput("flood", 6*sec, 12*sec, 500), 95)
	})
}

func TestHealthySurgeBesideOtherRoutesIsNotShed(t *testing.T) {
	kinds := map[string]func(*world) handler{
		"noisy":   func(w *world) handler { return w.sleep(w.logNormal(20*ms, 0.8)) },
		"bimodal": func(w *world) handler { return w.either(0.7, w.sleep(always(2*ms)), w.sleep(always(80*ms))) },
		"slow":    func(w *world) handler { return w.sleep(always(250 * ms)) },
	}
	for surging, surge := range kinds {
		for steady, other := range kinds {
			simulate(t, surging+" beside "+steady, func(t *testing.T, w *world) {
				w.send(traffic{name: "other", rate: 100, until: 4 * sec, handler: other(w)})
				w.send(traffic{name: "surge", rate: 1000, from: 2 * sec, until: 4 * sec, handler: surge(w)})
				w.run(4 * sec)
				atMost(t, "percent refused", w.samples["surge"].Percent(load.Sample.Refused), 0)
			})
		}
	}
}
