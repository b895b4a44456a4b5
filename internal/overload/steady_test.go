package overload_test

import (
	"testing"
	"time"
)

func TestHealthyServicesAreNotShed(t *testing.T) {
	// creeping rises from 20 ms to some latency, between the second second and the fifth.
	creeping := func(s *server, to time.Duration) time.Duration {
		return 20*ms + min(max(s.elapsed()-2*sec, 0), 3*sec)*((to-20*ms)/ms)/3000
	}
	for name, w := range map[string]struct {
		handler       func(*server) handler
		rate, refused float64
	}{
		"cpu 2ms":        {func(s *server) handler { return s.cpu(always(2 * ms)) }, 350, 0.1},
		"cpu 0.2ms":      {func(s *server) handler { return s.cpu(always(ms / 5)) }, 3200, 0.1},
		"pool":           {(*server).tenSlots, 350, 0.1},
		"noisy pool":     {func(s *server) handler { return s.pool(pool{slots: 10})(s.logNormal(20*ms, 0.8, sec)) }, 350, 0.1},
		"cold io":        {func(s *server) handler { return s.sleep(always(300 * ms)) }, 667, 0},
		"noisy io":       {func(s *server) handler { return s.sleep(s.logNormal(100*ms, 0.8, time.Hour)) }, 667, 0.1},
		"quick and slow": {func(s *server) handler { return s.either(0.5, s.cpu(always(ms)), s.sleep(always(300*ms))) }, 667, 0.1},
		"rarely slow":    {func(s *server) handler { return s.either(0.9, s.cpu(always(ms)), s.sleep(always(300*ms))) }, 667, 0.1},
		"busy neighbour": {func(s *server) handler { s.hog(); return s.cpu(always(2 * ms)) }, 350, 2},
		"step": {func(s *server) handler {
			return s.sleep(func() time.Duration { return 20*ms + 280*ms*min(s.elapsed()/(3*sec), 1) })
		}, 667, 0.1},
		"creep": {func(s *server) handler { return s.sleep(func() time.Duration { return creeping(s, 300*ms) }) }, 667, 0.5},
		"noisy creep": {func(s *server) handler {
			return s.sleep(func() time.Duration { return s.logNormal(creeping(s, 200*ms), 0.3, sec)() })
		}, 667, 2},
	} {
		each(t, name, 1, func(t *testing.T, s *server) {
			all := s.send(traffic{handler: w.handler(s), rate: w.rate, until: 10 * sec})
			s.runUntil(11 * sec)
			atMost(t, "percent refused", all.requests.refused(), w.refused)
		})
	}
}

func TestHealthySurgeBesideOtherRoutesIsNotShed(t *testing.T) {
	kinds := map[string]func(*server) handler{
		"noisy":   func(s *server) handler { return s.sleep(s.logNormal(20*ms, 0.8, sec)) },
		"bimodal": func(s *server) handler { return s.either(0.7, s.sleep(always(2*ms)), s.sleep(always(80*ms))) },
		"slow":    func(s *server) handler { return s.sleep(always(250 * ms)) },
	}
	for surging, surge := range kinds {
		for steady, other := range kinds {
			each(t, surging+" beside "+steady, 1, func(t *testing.T, s *server) {
				s.send(traffic{rate: 100, until: 4 * sec, handler: other(s)})
				sent := s.send(traffic{rate: 1000, firstRoute: 1, from: 2 * sec, until: 4 * sec, handler: surge(s)})
				s.runUntil(5 * sec)
				atMost(t, "percent refused", sent.requests.refused(), 0)
			})
		}
	}
}

func TestFloodIsNotCutForTheFavouredThatAreSlowAnyway(t *testing.T) {
	each(t, "", 1, func(t *testing.T, s *server) {
		flood := s.send(traffic{rate: 2500, from: 2 * sec, until: 12 * sec, handler: s.tenSlots()})
		s.send(traffic{rate: 50, firstRoute: 1, priority: 2, until: 12 * sec, handler: s.sleep(func() time.Duration {
			return 5*ms + 35*ms*min(s.elapsed()/(4*sec), 1)
		})})
		s.runUntil(13 * sec)
		atLeast(t, "goodput", use(10, 6*sec, 12*sec, flood), 95)
	})
}

func TestQuietSpellDoesNotSetTheBaseline(t *testing.T) {
	each(t, "", 1, func(t *testing.T, s *server) {
		quiet := s.send(traffic{rate: 2, until: 20 * sec, handler: s.cpu(always(ms / 20))})
		busy := s.send(traffic{rate: 600, from: 20 * sec, until: 30 * sec, handler: s.either(0.5, s.cpu(always(ms)), s.sleep(always(300*ms)))})
		s.runUntil(31 * sec)
		atLeast(t, "percent served", gather([]*traffic{quiet, busy}).served(), 100)
	})
}
