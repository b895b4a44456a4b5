package overload_test

import (
	"fmt"
	"math"
	"time"
)

// healthy is a world with no flood, but with something that may look like one.
type healthy struct {
	bottleneck
	Cost, Patience time.Duration
	Sigma          float64
	Load           float64 // the share of the bottleneck that is used
	Routes, Keys   uint64
	Deadlines      bool

	Quirk string
	Size  float64 // from 0 to 1, of the quirk
	Burst int
	Apart bool // the quirk is on a route of its own
}

const (
	healthyLength = 12 * sec
	quirkBegins   = 4 * sec
)

var quirks = []string{
	"none", "bursts", "bursts", "more traffic", "slower", "creep", "long polls", "slow clients", "stall", "pause",
	"slow calls", "dear calls", "busy neighbour", "slow surge",
}

func newHealthy(seed uint64) healthy {
	for d := roll(seed); ; {
		h := healthy{
			bottleneck: d.bottleneck("cpu", "embedded", "pool", "random pool", "no limit"),
			Cost:       d.span(300*time.Microsecond, 100*ms), Patience: pick(d, sec, 2*sec), Sigma: pick(d, 0.1, 0.5, 1),
			Load: math.Round(100*d.between(0.2, 0.7)) / 100, Routes: pick(d, 1, 1, uint64(d.between(2, 201))), Keys: uint64(d.between(1, 10_000)),
			Deadlines: d.chance(0.3), Quirk: pick(d, quirks...), Size: math.Round(100*d.Float64()) / 100, Apart: d.chance(0.5),
		}
		if h.Quirk == "bursts" {
			h.Burst = int(d.between(5, 100))
		}
		if h.rate() <= maxRate/2 && h.rate() >= 20 {
			return h
		}
	}
}

// newBursty returns a world whose bursts go beyond its capacity.
func newBursty(seed uint64) healthy {
	for d := roll(seed); ; {
		h := healthy{
			bottleneck: d.bottleneck("cpu", "embedded", "pool", "random pool"),
			Cost:       d.span(ms, 50*ms), Patience: sec, Sigma: pick(d, 0.1, 0.5, 1), Load: math.Round(100*d.between(0.5, 0.8)) / 100,
			Routes: pick(d, 1, 1, uint64(d.between(2, 201))), Keys: uint64(d.between(1, 10_000)),
			Quirk: pick(d, "bursts", "busy seconds"), Size: math.Round(100*d.Float64()) / 100,
		}
		if h.Quirk == "bursts" { // each is up to a third of a second's work
			h.Burst = int(d.between(0.05, 0.33)*h.rate()/h.Load) + 1
		}
		if h.rate() <= maxRate/3 && h.rate() >= 20 {
			return h
		}
	}
}

func (h *healthy) rate() float64 { return h.Load * float64(h.Slots) / h.Cost.Seconds() }

// sized returns a time between two others, by the size of the quirk.
func (h *healthy) sized(low, high time.Duration) time.Duration {
	return low + time.Duration(h.Size*float64(high-low))
}

// play returns every request that was sent.
func (h *healthy) play(seed uint64, guarded bool) requests {
	s := newServer(seed, h.Cores, guarded)
	use := s.sleep
	if h.Kind != "no limit" {
		use = h.build(s)
	}
	work := use(s.logNormal(h.Cost, h.Sigma, h.Patience/4))
	main := traffic{rate: h.rate(), burst: h.Burst, until: healthyLength, handler: work, keys: h.Keys, routes: h.Routes, patience: h.Patience, deadline: h.Deadlines}
	extra := main // the requests that the quirk adds, if it gives them a handler
	extra.handler, extra.from = nil, quirkBegins*time.Duration(seed%2)
	if h.Apart {
		extra.firstRoute, extra.routes = 1000, 1
	}
	since := func() time.Duration { return s.elapsed() - quirkBegins }

	switch h.Quirk {
	case "more traffic":
		main.shape = func(at time.Duration) float64 { return max(float64(at/quirkBegins%2), 0.05+0.45*h.Size) }
	case "busy seconds": // one in four is up to 1.6 times capacity
		peak := 1.1 + h.Size/2
		main.rate *= peak / h.Load
		main.shape = func(at time.Duration) float64 { return max(float64(at/sec%4/3), (4*h.Load-peak)/3/peak) }
	case "slower":
		main.handler = work.then(s.sleep(func() time.Duration { return h.sized(50*ms, 400*ms) * min(s.elapsed()/quirkBegins, 1) }))
	case "creep":
		main.handler = work.then(s.sleep(func() time.Duration { return min(max(since(), 0), 3*sec) / 3000 * (h.sized(50*ms, 400*ms) / ms) }))
	case "stall": // of a dependency with no limit
		main.handler = work.then(s.sleep(func() time.Duration {
			if since() < 0 {
				return ms
			}
			return max(h.sized(50*ms, 500*ms)-since(), ms)
		}))
	case "pause": // of the whole process
		s.after(quirkBegins, func() {
			s.idleCores -= h.Cores
			s.after(h.sized(20*ms, 300*ms), func() { s.idleCores += h.Cores })
		})
	case "busy neighbour":
		s.hog()
		main.rate /= 2
	case "long polls":
		extra.rate, extra.patience, extra.deadline = 20+300*h.Size, time.Minute, false
		extra.handler = s.sleep(s.logNormal(h.sized(sec, 8*sec), h.Sigma, 20*sec))
	case "slow clients":
		main.rate /= 2
		extra.rate, extra.patience, extra.deadline, extra.post = main.rate, time.Minute, false, true
		extra.handler = s.slowClient(s.logNormal(h.sized(sec, 4*sec), 0.5, 20*sec)).then(work)
	case "slow calls":
		extra.rate, extra.handler = main.rate*(0.1+h.Size), s.sleep(s.logNormal(300*ms, h.Sigma/2, h.Patience/2))
	case "slow surge":
		extra.from, extra.firstKey, extra.keys = quirkBegins, 1<<20, 10_000
		extra.rate, extra.handler = 200+800*h.Size, s.sleep(s.logNormal(h.sized(300*ms, 20*ms), h.Sigma, h.Patience/2))
	case "dear calls": // as in hashing a password
		dear := h.sized(50*ms, 250*ms)
		extra.rate, extra.post, extra.handler = 0.15*float64(h.Slots)/dear.Seconds(), true, use(always(dear))
	}
	sent := []*traffic{s.send(main)}
	if extra.handler != nil {
		sent = append(sent, s.send(extra))
	}
	s.runUntil(healthyLength + 25*sec)
	return gather(sent)
}

func (h healthy) String() string {
	type plain healthy
	return fmt.Sprintf("%+v", plain(h))
}
