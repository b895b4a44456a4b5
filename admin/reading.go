package admin

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/breaker"
	"github.com/scupper-go/scupper/bulkhead"
	"github.com/scupper-go/scupper/degrade"
	"github.com/scupper-go/scupper/queue"
	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/retry"
	"github.com/scupper-go/scupper/shed"
)

// reading is what any guard says of itself.
type reading struct {
	Name    string `json:"name"`
	State   string `json:"state"`
	Shadow  bool   `json:"shadow"`
	Detail  string `json:"detail,omitzero"`
	Counted string `json:"counted"` // what served counts, if anything

	Limits   map[string]ratelimit.Limit `json:"limits,omitzero"`
	Circuits map[string]string          `json:"circuits,omitzero"`

	served, refused uint64 // since it was made
	goodput         int    // in the last second, in place of served
}

// maxCircuits is how many that are not closed a breaker lists.
const maxCircuits = 20

func describe(guard Guard) (kind string, read func() reading) {
	counted := func(name string, shadow bool, admitted, refused uint64, trouble bool, state string) reading {
		if !trouble {
			state = scupper.StateNormal
		}
		return reading{Name: name, State: state, Shadow: shadow, Counted: "admitted", served: admitted, refused: refused}
	}
	switch g := guard.(type) {
	case *ratelimit.Limiter:
		return "ratelimit", unlessNil(g, func() reading {
			s := g.Stats()
			r := counted(s.Name, s.Shadow, s.Admitted, s.Refused+s.ShadowRefused, s.InFallback, scupper.StateFallback)
			r.Limits = s.Limits
			return r
		})
	case *shed.Shedder:
		return "shed", unlessNil(g, func() reading {
			s := g.Stats()
			r := counted(s.Name, s.Shadow, 0, s.Refused+s.ShadowRefused, s.Overloaded, scupper.StateOverloaded)
			r.Counted, r.goodput, r.Detail = "goodput", s.Goodput, fmt.Sprintf("%d in flight, %d waiting", s.InFlight, s.Waiting)
			return r
		})
	case *shed.Deadlines:
		return "deadline", unlessNil(g, func() reading {
			s := g.Stats()
			return reading{Name: s.Name, State: scupper.StateNormal, Shadow: s.Shadow, refused: s.Refused + s.ShadowRefused}
		})
	case *shed.Drainer:
		return "drain", unlessNil(g, func() reading {
			s := g.Stats()
			r := counted(s.Name, s.Shadow, 0, s.Refused+s.ShadowRefused, s.Draining, scupper.StateDraining)
			r.Counted, r.Detail = "", fmt.Sprintf("%d in flight", s.InFlight)
			return r
		})
	case *bulkhead.Bulkhead:
		return "bulkhead", unlessNil(g, func() reading {
			s := g.Stats()
			r := counted(s.Name, s.Shadow, s.Admitted, s.Refused+s.ShadowRefused, s.InFallback, scupper.StateFallback)
			r.Detail = fmt.Sprintf("%d in flight, %d waiting", s.InFlight, s.Waiting)
			return r
		})
	case *breaker.Breaker:
		return "breaker", unlessNil(g, func() reading {
			s := g.Stats()
			r := counted(s.Name, s.Shadow, s.Admitted, s.Refused+s.ShadowRefused, len(s.NotClosed) > 0, "tripped")
			r.Detail, r.Circuits = fmt.Sprintf("%d of %d circuits not closed", len(s.NotClosed), s.Circuits), map[string]string{}
			for _, key := range slices.Sorted(maps.Keys(s.NotClosed))[:min(len(s.NotClosed), maxCircuits)] {
				r.Circuits[key] = s.NotClosed[key].String()
			}
			return r
		})
	case *retry.Retrier:
		return "retry", unlessNil(g, func() reading {
			s := g.Stats()
			r := counted(s.Name, s.Shadow, s.Admitted, s.Refused+s.ShadowRefused, false, "")
			r.Counted = "retries"
			return r
		})
	case *degrade.Ladder:
		return "degrade", unlessNil(g, func() reading {
			s := g.Stats()
			r := counted(s.Name, s.Shadow, s.Stale, s.Refused+s.ShadowRefused, true, s.Level.String())
			if r.Counted, r.Detail = "stale", fmt.Sprintf("%d responses kept", s.Entries); s.Manual {
				r.Detail += "; the level was set by hand"
			}
			return r
		})
	}
	return "", nil
}

func unlessNil[T any](guard *T, read func() reading) func() reading {
	if guard == nil {
		return nil
	}
	return read
}

// readQueue adds what only the backend knows, and so may take a while.
func readQueue(ctx context.Context, q *queue.Queue, r *reading) {
	counts, err := q.Stats(ctx)
	if err != nil {
		r.State = scupper.StateOutage
		return
	}
	if r.State = scupper.StateNormal; counts.Dead > 0 {
		r.State = "dead_letters"
	}
	r.Detail = fmt.Sprintf("%d jobs, %d running, oldest %.0f s, %d dead", counts.Depth, counts.Running, counts.Oldest.Seconds(), counts.Dead)
}
