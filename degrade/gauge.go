package degrade

import (
	"sync/atomic"
	"time"

	"github.com/scupper-go/scupper/internal/stripe"
)

const (
	// A share is taken over this many readings, which are a second or more apart.
	readingsKept = 10

	// minBad keeps one stray request on a quiet service from being a signal.
	minBad = 3

	// Clients are hashed into so many groups. One more holds the samples whose client was not looked up.
	groups  = 512
	unnamed = groups

	// calmNaming is one in how many samples have their client looked up while none is bad. Each stripe
	// starts with one that has, so that spreading a few requests over stripes loses no witnesses.
	calmNaming = 16

	// The other clients are witnesses if they are minWitnesses, or have sent minTestimony samples and
	// one in testimonyShare of all. Less may be only health checks beside a proxy.
	minWitnesses   = 4
	minTestimony   = 8
	testimonyShare = 50

	// widespread is how many clients must fare badly for the busiest one's good answers to be left out.
	widespread = 10
)

// gauge is a Signal at work.
type gauge struct {
	Signal
	troubled atomic.Bool                             // there is a bad sample in the window
	current  [groups]struct{ all, bad atomic.Int32 } // since the last reading

	samples stripe.Counter // the good ones that came while none was bad
	calm    stripe.Counter // the samples with no client, since the last reading

	readings [readingsKept]tallies
	next     int
	badSince time.Duration // zero while it is not bad
}

type tally struct{ all, bad int32 }

// tallies is the samples of each group of clients.
type tallies [groups + 1]tally

func (g *gauge) add(s sample, at uint32, client func() tag) {
	if g.bad != nil || g.timed && s.latency < 0 {
		return
	}
	slow := g.timed && s.latency > g.objective
	if s.cancelled && !slow { // a client that left says nothing, unless it had waited too long
		return
	}
	bad := slow || !g.timed && s.failed
	if !bad && !g.troubled.Load() && g.samples.At(at).Add(1)%calmNaming != 1 {
		g.calm.At(at).Add(1)
		return
	}
	group := &g.current[client()%groups]
	group.all.Add(1)
	if bad {
		group.bad.Add(1)
		if !g.troubled.Load() {
			g.troubled.Store(true)
		}
	}
}

// read reports whether the signal is bad now, and whether it has been for long
// enough, counting only from since.
func (g *gauge) read(now, since time.Duration) (bad, lasted bool) {
	if g.bad != nil {
		bad = g.bad()
	} else {
		window := g.advance()
		g.troubled.Store(window.total().bad > 0)
		counted := window.fair()
		bad = counted.bad >= minBad && float64(counted.bad) > g.share*float64(counted.all)
	}
	if !bad {
		g.badSince = 0
	} else if g.badSince == 0 {
		g.badSince = now
	}
	return bad, bad && now-max(g.badSince, since) >= g.lasting
}

// advance takes a reading, and returns the sum of those that are kept.
func (g *gauge) advance() (window tallies) {
	for i := range g.current {
		g.readings[g.next][i] = tally{g.current[i].all.Swap(0), g.current[i].bad.Swap(0)}
	}
	g.readings[g.next][unnamed] = tally{all: int32(g.calm.Take())}
	g.next = (g.next + 1) % readingsKept
	for reading := range g.readings {
		for i, t := range &g.readings[reading] {
			window[i] = tally{window[i].all + t.all, window[i].bad + t.bad}
		}
	}
	return window
}

func (g *gauge) reset() {
	g.advance()
	clear(g.readings[:])
	g.badSince = 0
}

func (w *tallies) total() (sum tally) {
	for _, t := range w {
		sum = tally{sum.all + t.all, sum.bad + t.bad}
	}
	return sum
}

// fair returns the samples that count, so that no one client can either raise the alarm or drown it out.
// A client with no witnesses counts in full, since it may be a proxy.
func (w *tallies) fair() tally {
	var worst, busiest, clients, suffering int
	for i, t := range w[:groups] {
		if t.bad > w[worst].bad {
			worst = i
		}
		if t.all > w[busiest].all {
			busiest = i
		}
		if t.all > 0 {
			clients++
		}
		if t.bad > 0 {
			suffering++
		}
	}
	total := w.total()
	testimony := total.all - w[unnamed].all - w[worst].all
	if clients-1 < minWitnesses && (testimony < minTestimony || testimony < total.all/testimonyShare) {
		return total
	}
	rest := tally{total.all - w[worst].all, total.bad - w[worst].bad}
	if loud := w[busiest]; suffering >= widespread && busiest != worst && loud.all > testimony/2 {
		rest = tally{rest.all - loud.all, rest.bad - loud.bad}
	}
	return rest
}
