package overload_test

import (
	"math"
	"testing"

	"github.com/scupper-go/scupper/internal/overload"
)

func TestGreedyClientsLeaveOthersAShareOfTheCeiling(t *testing.T) {
	for name, keys := range map[string]uint64{"one": 1, "three": 3} {
		each(t, name, 1, func(t *testing.T, s *server) {
			s.core = overload.New(1, 50)
			others := s.send(traffic{rate: 50, keys: 100, until: 10 * sec, handler: s.sleep(always(5 * ms))})
			greedy := s.send(traffic{rate: 200, firstKey: 100, keys: keys, from: sec, until: 10 * sec, patience: 60 * sec, handler: s.sleep(always(20 * sec))})
			s.runUntil(40 * sec)
			atLeast(t, "others served", others.requests.served(), 100)
			atLeast(t, "places that the greedy held", math.Round(greedy.requests.served()*float64(len(greedy.requests))/100), 40)
		})
	}
}

func TestOnlyClientMayFillTheCeiling(t *testing.T) {
	each(t, "", 1, func(t *testing.T, s *server) {
		s.core = overload.New(1, 50)
		s.send(traffic{rate: 200, until: 2 * sec, patience: 60 * sec, handler: s.sleep(always(20 * sec))})
		s.runUntil(3 * sec)
		if inFlight, _, _ := s.core.Load(); inFlight != 50 {
			t.Errorf("%d in flight, want 50", inFlight)
		}
	})
}
