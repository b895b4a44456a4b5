package overload_test

import (
	"flag"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/scupper-go/scupper/internal/overload"
)

var seeds = flag.Uint64("seeds", 2, "play each named world with this many seeds")

// each plays a named world for each seed, on a server with so many cores.
func each(t *testing.T, name string, cores int, play func(*testing.T, *server)) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprintf("%s/%d", name, seed), func(t *testing.T) {
			t.Parallel()
			play(t, newServer(seed, cores, true))
		})
	}
}

func (s *server) tenSlots() handler { return s.pool(pool{slots: 10})(always(20 * ms)) }

// know makes regulars of the first keys.
func (s *server) know(keys uint64) {
	for key := range keys {
		s.core.Welcome(s.now, []uint64{hash(key)})
	}
}

// use is the percentage of so many places that went to answers in time.
func use(places float64, from, until time.Duration, sent ...*traffic) float64 {
	return math.Round(100 * gather(sent).between(from, until).work() / (until - from).Seconds() / places)
}

// stepUp is a share of the rate until some time, and then all of it.
func stepUp(share float64, at time.Duration) func(time.Duration) float64 {
	return func(now time.Duration) float64 {
		if now < at {
			return share
		}
		return 1
	}
}

// passesForABurst is how long a load takes to put a full room's work in line, and the room then to shrink.
func passesForABurst(times float64) time.Duration {
	return time.Duration(float64(overload.MaxWait)/(times-1)) + 200*ms
}

func TestUniformFloods(t *testing.T) {
	cpu := func(d time.Duration) func(*server) handler {
		return func(s *server) handler { return s.cpu(always(d)) }
	}
	pooled := func(p pool, d time.Duration, sigma float64) func(*server) handler {
		return func(s *server) handler { return s.pool(p)(s.logNormal(d, sigma, sec)) }
	}
	for name, w := range map[string]struct {
		handler  func(*server) handler
		capacity float64
		routes   uint64
		settle   time.Duration
		goodput  map[float64]float64 // by load
		p99      time.Duration
	}{
		"cpu 2ms":           {cpu(2 * ms), 496, 1, sec, map[float64]float64{2: 95, 5: 88, 10: 78}, 50 * ms},
		"cpu 0.2ms":         {cpu(200 * time.Microsecond), 4650, 1, sec, map[float64]float64{2: 80, 5: 60}, 50 * ms},
		"cpu 30ms":          {cpu(30 * ms), 33.3, 1, sec, map[float64]float64{2: 90, 10: 90}, 500 * ms},
		"cpu 100ms":         {cpu(100 * ms), 10, 1, 6 * sec, map[float64]float64{5: 60}, 500 * ms},
		"pool":              {(*server).tenSlots, 500, 1, sec, map[float64]float64{2: 95, 5: 95, 10: 95}, 70 * ms},
		"mixed":             {func(s *server) handler { return s.cpu(always(ms)).then(s.tenSlots()) }, 500, 1, sec, map[float64]float64{2: 95, 5: 95, 10: 95}, 70 * ms},
		"mild":              {(*server).tenSlots, 500, 1, 3 * sec, map[float64]float64{1.2: 95}, 150 * ms},
		"50 routes":         {(*server).tenSlots, 500, 50, 2 * sec, map[float64]float64{2: 92, 5: 92}, 100 * ms},
		"half pool":         {func(s *server) handler { return s.either(0.5, s.cpu(always(ms/2)), s.tenSlots()) }, 1000, 1, 4 * sec, map[float64]float64{2: 88, 5: 88}, 120 * ms},
		"slow pool":         {pooled(pool{slots: 100}, 200*ms, 0), 500, 1, 3 * sec, map[float64]float64{2: 88, 5: 88}, 500 * ms},
		"small pool":        {pooled(pool{slots: 2}, 40*ms, 0), 50, 1, 3 * sec, map[float64]float64{2: 88, 10: 88}, 350 * ms},
		"stubborn pool":     {pooled(pool{slots: 10, stubborn: true}, 20*ms, 0), 500, 1, 2 * sec, map[float64]float64{2: 95, 10: 95}, 70 * ms},
		"noisy random pool": {pooled(pool{slots: 10, random: true}, 20*ms, 0.8), 500, 1, 3 * sec, map[float64]float64{2: 88, 5: 88}, 250 * ms},
	} {
		for times, want := range w.goodput {
			for _, warmUp := range []time.Duration{0, 2 * sec} {
				each(t, fmt.Sprintf("%s at %vx after %v", name, times, warmUp), 1, func(t *testing.T, s *server) {
					from := warmUp + max(w.settle, passesForABurst(times))
					until := from + 6*sec
					all := s.send(traffic{handler: w.handler(s), rate: times * w.capacity, shape: stepUp(0.5/times, warmUp), routes: w.routes, until: until})
					s.runUntil(until + sec)
					measured := all.requests.between(from, until)
					atLeast(t, "goodput", math.Round(measured.served()*float64(len(measured))/6/w.capacity), want)
					atMost(t, "p99", measured.quantile(0.99), w.p99)
				})
			}
		}
	}
}

var bottlenecks = map[string]func(*server) handler{
	"cpu": func(s *server) handler { return s.cpu(always(2 * ms)) }, "pool": (*server).tenSlots,
}

func TestTheRightRequestsAreServed(t *testing.T) {
	for name, w := range map[string]struct {
		good, flood traffic
		served      float64
	}{
		"critical":           {traffic{rate: 50, priority: 2}, traffic{keys: 1000}, 99.9},
		"first attempts":     {traffic{rate: 200}, traffic{keys: 1000, retry: true}, 99},
		"light clients":      {traffic{rate: 140, keys: 100}, traffic{keys: 4}, 99},
		"rotating keys":      {traffic{rate: 140, keys: 100}, traffic{keys: 1 << 40}, 99},
		"a pool of keys":     {traffic{rate: 100, keys: 100}, traffic{keys: 5000}, 99},
		"critical flood":     {traffic{rate: 140, keys: 100, priority: 2}, traffic{keys: 4, priority: 2}, 99},
		"critical strangers": {traffic{rate: 140, keys: 100}, traffic{keys: 100_000, priority: 2}, 99},
	} {
		for kind, handler := range bottlenecks {
			each(t, name+" on "+kind, 1, func(t *testing.T, s *server) {
				good, flood, h := w.good, w.flood, handler(s)
				s.know(100)
				good.handler, good.until = h, 10*sec
				flood.handler, flood.rate, flood.firstKey, flood.from, flood.until = h, 2500, 1000, 4*sec, 10*sec
				sent := []*traffic{s.send(good), s.send(flood)}
				s.runUntil(11 * sec)
				atLeast(t, "percent served", sent[0].requests.between(5*sec, 10*sec).served(), w.served)
				atLeast(t, "goodput", use(map[string]float64{"cpu": 1, "pool": 10}[kind], 5*sec, 10*sec, sent...), 88)
			})
		}
	}
}

func TestRegularsAreServedOnTheFloodedRoute(t *testing.T) {
	for _, from := range []time.Duration{0, 5 * sec} {
		for _, cores := range []int{1, 16} {
			each(t, fmt.Sprintf("%d cores, flooded at %v", cores, from), cores, func(t *testing.T, s *server) {
				s.know(100)
				if from == 0 {
					s.core.Forewarn(s.now)
				}
				h, until := s.tenSlots(), from+10*sec
				users := s.send(traffic{rate: 100, keys: 100, until: until, handler: h, patience: sec})
				strangers := s.send(traffic{rate: 5000, firstKey: 1000, keys: 100_000, from: from, until: until, handler: h, patience: sec})
				s.runUntil(until + sec)
				atLeast(t, "regulars served", users.requests.between(from, until).served(), 99)
				atLeast(t, "strangers served", strangers.requests.served(), 6)
			})
		}
	}
}

func TestClientsAreToldApartByWhatTheyCost(t *testing.T) {
	each(t, "", 1, func(t *testing.T, s *server) {
		s.know(600)
		query := s.pool(pool{slots: 10})
		users := s.send(traffic{rate: 200, keys: 100, until: 30 * sec, handler: query(always(2 * ms)), patience: sec})
		flood := s.send(traffic{rate: 250, firstKey: 100, keys: 500, from: 5 * sec, until: 30 * sec, handler: query(always(200 * ms)), patience: sec})
		s.runUntil(31 * sec)
		// Serving each key once takes the whole pool 10 s.
		atLeast(t, "users served once each key has been", users.requests.between(15*sec, 30*sec).served(), 95)
		atLeast(t, "goodput", use(10, 15*sec, 30*sec, users, flood), 80)
	})
}

func TestFloodOfStrangersAndRegularsIsHeldAsAWhole(t *testing.T) {
	for _, known := range []uint64{400, 600, 800} {
		each(t, fmt.Sprint(known), 1, func(t *testing.T, s *server) {
			s.know(known)
			users := s.send(traffic{rate: 100, keys: 100, until: 10 * sec, handler: s.embedded(always(2 * ms)), patience: 2 * sec})
			s.send(traffic{rate: 300, firstKey: 100, keys: 1000, firstRoute: 1, from: 5 * sec, until: 10 * sec, handler: s.embedded(always(55 * ms)), post: true, patience: 2 * sec})
			s.runUntil(12 * sec)
			atLeast(t, "users served", users.requests.served(), 99)
			atMost(t, "their p99 after a second", users.requests.between(6*sec, 10*sec).quantile(0.99), 150*ms)
		})
	}
}

func TestFullPoolDoesNotShedOtherRoutes(t *testing.T) {
	each(t, "", 1, func(t *testing.T, s *server) {
		others := map[string]*traffic{}
		for name, other := range map[string]traffic{
			"quick":      {firstRoute: 1, rate: 2000, handler: s.cpu(always(ms / 20))},
			"rare":       {firstRoute: 2, rate: 2, handler: s.sleep(always(5 * ms))},
			"slow":       {firstRoute: 3, rate: 400, handler: s.sleep(s.logNormal(100*ms, 0.3, sec))},
			"other pool": {firstRoute: 4, rate: 200, handler: s.tenSlots()},
		} {
			other.until, other.priority = 10*sec, -1
			others[name] = s.send(other)
		}
		flood := s.send(traffic{rate: 2500, from: 2 * sec, until: 10 * sec, handler: s.tenSlots()})
		s.runUntil(11 * sec)
		for name, other := range others {
			atLeast(t, name, other.requests.served(), 100)
		}
		atLeast(t, "goodput", use(10, 3*sec, 10*sec, flood), 95)
	})
}

func TestTwoPoolsAreEachKeptBusy(t *testing.T) {
	each(t, "", 1, func(t *testing.T, s *server) {
		quick := s.send(traffic{rate: 2500, keys: 500, from: 2 * sec, until: 17 * sec, handler: s.tenSlots(), patience: sec})
		slow := s.send(traffic{rate: 250, keys: 500, firstRoute: 1, from: 2 * sec, until: 17 * sec, handler: s.pool(pool{slots: 10})(always(200 * ms)), patience: sec})
		s.runUntil(18 * sec)
		atLeast(t, "goodput of the quicker", use(10, 2*sec, 17*sec, quick), 90)
		atLeast(t, "goodput of the slower", use(10, 2*sec, 17*sec, slow), 90)
	})
}

func TestRefusalsEndWithTheFlood(t *testing.T) {
	for kind, handler := range bottlenecks {
		for _, times := range []float64{2, 10} {
			each(t, fmt.Sprint(kind, times), 1, func(t *testing.T, s *server) {
				h := handler(s)
				sent := []*traffic{s.send(traffic{handler: h, rate: 250, until: 12 * sec}), s.send(traffic{handler: h, rate: 500*times - 250, from: 2 * sec, until: 5 * sec})}
				s.runUntil(12 * sec)
				atLeast(t, "percent refused in the flood", gather(sent).between(3*sec, 5*sec).refused(), 40)
				atLeast(t, "percent served afterwards", gather(sent).between(5250*ms, 11*sec).served(), 100)
				_, _, limit := s.core.Load()
				atMost(t, "the limit afterwards", float64(limit), 0)
			})
		}
	}
}

func TestChangesUnderOverload(t *testing.T) {
	// during is one cost between two times, and otherwise another.
	during := func(s *server, from, until time.Duration, then cost, otherwise time.Duration) cost {
		return func() time.Duration {
			if e := s.elapsed(); e > from && e < until {
				return then()
			}
			return otherwise
		}
	}
	after := func(s *server, at time.Duration, before, later handler) handler {
		return func(r *request, done func()) {
			if s.elapsed() < at {
				before(r, done)
			} else {
				later(r, done)
			}
		}
	}
	for name, w := range map[string]struct {
		rate        float64
		handler     func(*server) handler
		from, until time.Duration
		served      float64
	}{
		"pool becomes healthy and slow": {1000, func(s *server) handler { return after(s, 4*sec, s.tenSlots(), s.sleep(always(300*ms))) }, 12 * sec, 16 * sec, 99},
		"pool slows for a time": {350, func(s *server) handler {
			return s.pool(pool{slots: 10})(during(s, 2*sec, 4*sec, always(100*ms), 20*ms))
		}, 5 * sec, 10 * sec, 99},
		"pool slows for good": {350, func(s *server) handler {
			return s.pool(pool{slots: 10})(during(s, 3*sec, time.Hour, always(100*ms), 20*ms))
		}, 5 * sec, 10 * sec, 25},
		"pool stalls": {350, func(s *server) handler {
			return s.pool(pool{slots: 10})(during(s, 2*sec, 4*sec, func() time.Duration { return 4*sec - s.elapsed() + 20*ms }, 20*ms))
		}, 5 * sec, 10 * sec, 99},
		"healthy I/O stalls": {667, func(s *server) handler { return s.sleep(during(s, 2*sec, 5*sec, always(time.Hour), 300*ms)) }, 6 * sec, 10 * sec, 99},
		"a third of the calls hang": {500, func(s *server) handler {
			healthy := s.sleep(always(20 * ms))
			return after(s, 2*sec, healthy, s.either(0.33, s.sleep(always(time.Hour)), healthy))
		}, 6 * sec, 12 * sec, 62},
		"requests that never end": {2500, func(s *server) handler { return s.either(0.005, func(*request, func()) {}, s.tenSlots()) }, 3 * sec, 12 * sec, 17},
	} {
		each(t, name, 1, func(t *testing.T, s *server) {
			all := s.send(traffic{rate: w.rate, until: w.until, handler: w.handler(s)})
			s.runUntil(w.until + sec)
			atLeast(t, "percent served", all.requests.between(w.from, w.until).served(), w.served)
		})
	}
	each(t, "pool slows for patient clients", 1, func(t *testing.T, s *server) {
		all := s.send(traffic{rate: 350, until: 15 * sec, patience: 30 * sec, handler: s.pool(pool{slots: 10})(during(s, 3*sec, time.Hour, always(100*ms), 20*ms))})
		s.runUntil(45 * sec)
		atMost(t, "p99", all.requests.between(8*sec, 15*sec).quantile(0.99), 500*ms)
	})
	each(t, "demand creeps past capacity", 1, func(t *testing.T, s *server) {
		s.know(500)
		all := s.send(traffic{rate: 600, keys: 500, until: 200 * sec, patience: 30 * sec, handler: s.tenSlots(), shape: func(at time.Duration) float64 {
			return 0.5 + float64(at)/float64(400*sec)
		}})
		s.runUntil(230 * sec)
		atMost(t, "p99", all.requests.between(170*sec, 200*sec).quantile(0.99), 500*ms)
	})
	each(t, "a client that leaves early", 1, func(t *testing.T, s *server) {
		h := s.sleep(s.logNormal(300*ms, 0.3, sec))
		others := s.send(traffic{rate: 50, keys: 100, until: 15 * sec, patience: 2 * sec, handler: h})
		s.send(traffic{rate: 500, firstKey: 100, from: 5 * sec, until: 15 * sec, patience: 200 * ms, handler: h})
		s.runUntil(17 * sec)
		atLeast(t, "others served", others.requests.served(), 100)
	})
	each(t, "one-off paths have filled the table", 1, func(t *testing.T, s *server) {
		s.send(traffic{rate: 1200, firstRoute: 10, routes: 10_000, until: 2 * sec, handler: s.cpu(always(ms / 10))})
		s.send(traffic{rate: 1500, from: 2 * sec, until: 6 * sec, handler: s.tenSlots()})
		other := s.send(traffic{rate: 100, firstRoute: 1, priority: -1, from: 2 * sec, until: 6 * sec, handler: s.sleep(always(5 * ms))})
		s.runUntil(7 * sec)
		atLeast(t, "percent served", other.requests.served(), 100)
	})
}

func TestFloodDoesNotHoldUpTheFavoured(t *testing.T) {
	for _, w := range []struct {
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
		each(t, fmt.Sprintf("%d slots after %v", w.slots, w.warmUp), 1, func(t *testing.T, s *server) {
			query, until := s.pool(pool{slots: w.slots}), w.warmUp+16*sec
			takes := func(d time.Duration) handler { return query(s.logNormal(d, 0.1, sec)) }
			flood := s.send(traffic{rate: 10 * float64(w.slots) / w.search.Seconds(), firstKey: 1000, keys: 1000, from: w.warmUp, until: until, handler: takes(w.search)})
			reads := s.send(traffic{rate: 100, firstRoute: 1, keys: 100, until: until, handler: takes(2 * ms)})
			orders := s.send(traffic{rate: 25, firstRoute: 2, keys: 100, priority: 2, post: true, until: until, handler: takes(5 * ms)})
			s.runUntil(until + sec)
			atLeast(t, "orders served", orders.requests.served(), 100)
			atMost(t, "their p99", orders.requests.between(passesForABurst(10), until).quantile(0.99), w.p99) // only a cold start has its onset in that time
			atLeast(t, "reads served", reads.requests.served(), 99)
			atLeast(t, "goodput", use(float64(w.slots), w.warmUp+sec, until, flood), w.leastGoodput)
		})
	}
}

func TestFavouredAreServedPromptlyAfterAStall(t *testing.T) {
	const stalls, resumes = 8 * sec, 9 * sec
	each(t, "", 1, func(t *testing.T, s *server) {
		shared := s.pool(pool{slots: 5})
		query := func(takes time.Duration) handler {
			return shared(func() time.Duration {
				if e := s.elapsed(); e > stalls && e < resumes {
					return resumes - e + takes
				}
				return takes
			})
		}
		s.send(traffic{rate: 1250, firstKey: 1000, keys: 1000, from: 3 * sec, until: 12 * sec, handler: query(40 * ms)})
		s.send(traffic{rate: 100, firstRoute: 1, keys: 100, until: 12 * sec, handler: query(2 * ms)})
		orders := s.send(traffic{rate: 25, firstRoute: 2, keys: 100, priority: 2, post: true, until: 12 * sec, handler: query(5 * ms)})
		s.runUntil(13 * sec)
		afterwards := orders.requests.between(resumes+200*ms, 12*sec)
		atLeast(t, "orders served afterwards", afterwards.served(), 100)
		atMost(t, "their p95", afterwards.quantile(0.95), 45*ms)
	})
}

func TestHalfAnHourOfOverloadDoesNotDrift(t *testing.T) {
	const length = 30 * time.Minute
	for _, times := range []float64{1.2, 3} {
		t.Run(fmt.Sprint(times), func(t *testing.T) {
			t.Parallel()
			s := newServer(1, 1, true)
			h := s.pool(pool{slots: 5})(s.logNormal(50*ms, 0.3, sec))
			sent := []*traffic{s.send(traffic{rate: 50, until: length + 20*sec, handler: h}), s.send(traffic{rate: 100*times - 50, until: length, handler: h})}
			s.runUntil(length + 21*sec)
			for from := time.Minute; from < length; from += 7 * time.Minute {
				atLeast(t, "goodput", use(5, from, from+time.Minute, sent...), 90)
				atMost(t, "median", gather(sent).between(from, from+time.Minute).quantile(0.5), 150*ms)
			}
			atLeast(t, "percent served afterwards", gather(sent).between(length+sec, length+20*sec).served(), 100)
		})
	}
}
