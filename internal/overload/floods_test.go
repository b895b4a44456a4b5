package overload_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// dice makes the choices that define a world.
type dice struct{ *rand.Rand }

func roll(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, 3))} }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d dice) chance(p float64) bool { return d.Float64() < p }

// between is as likely to return a value in one doubling as in another.
func (d dice) between(low, high float64) float64 { return low * math.Pow(high/low, d.Float64()) }

func (d dice) span(low, high time.Duration) time.Duration {
	return time.Duration(d.between(float64(low), float64(high))).Round(10 * time.Microsecond)
}

// bottleneck is what a world's requests compete for.
type bottleneck struct {
	Kind         string
	Cores, Slots int
}

func (d dice) bottleneck(kinds ...string) bottleneck {
	b := bottleneck{pick(d, kinds...), pick(d, 1, 1, 2, 4, 8, 16), int(d.between(4, 51))}
	if b.Kind == "cpu" || b.Kind == "embedded" {
		b.Slots = b.Cores
	}
	return b
}

func (b bottleneck) build(s *server) resource {
	switch b.Kind {
	case "cpu":
		return s.cpu
	case "embedded":
		return s.embedded
	case "thrashing":
		return s.thrashing(b.Slots)
	}
	return s.pool(pool{slots: b.Slots, random: b.Kind == "random pool", stubborn: b.Kind == "stubborn pool"})
}

// flood is a world in which users are joined by a flood.
type flood struct {
	bottleneck
	TwoPools    bool // a second flood fills another pool
	Cheap, Dear time.Duration
	Sigma       float64
	Patience    time.Duration
	Deadlines   bool

	Users      uint64
	UserRate   float64 // of cheap requests
	Elsewhere  bool    // they also ask, more often, for something that does not need the bottleneck
	SearchRate float64 // of the users' own dear ones

	Times        float64 // the flood, as a multiple of capacity
	Shape        string
	Keys, Routes uint64
	Target       string // another route than the users' cheap one, the same, or the same at the same cost
	Start        string // new keys; keys that browsed first; a replica that starts in the flood, with a store or without
	Post         bool
}

const (
	calmLength, floodLength = 5 * sec, 15 * sec

	// maxRate keeps a world quick to simulate.
	maxRate = 5000
)

// newFlood returns a world in which the users can be told from the flood.
func newFlood(seed uint64) flood {
	for d := roll(seed); ; {
		if f := d.flood(); f.rate() <= maxRate && f.separable() {
			return f
		}
	}
}

func (d dice) flood() flood {
	f := flood{
		bottleneck: d.bottleneck("cpu", "embedded", "pool", "pool", "random pool", "stubborn pool", "thrashing"),
		Cheap:      d.span(300*time.Microsecond, 6*ms), Dear: d.span(10*ms, 250*ms), Sigma: pick(d, 0.1, 0.1, 0.5, 1),
		Deadlines: d.chance(0.3), Users: uint64(d.between(50, 500)),
		Times: math.Round(10*d.between(2, 10)) / 10, Shape: pick(d, "steady", "steady", "ramped", "pulsed"),
		Keys: uint64(d.between(1, 100_000)), Routes: pick(d, 1, 1, uint64(d.between(2, 201))),
		Target: pick(d, "another", "another", "same", "same cost"), Start: pick(d, "new", "new", "new", "new", "warm", "warm", "joins", "cold"),
		Post: d.chance(0.2),
	}
	f.Elsewhere = f.Kind != "cpu" && f.Kind != "embedded" && d.chance(0.25)
	f.TwoPools = f.Kind == "pool" && d.chance(0.4)
	if f.Target == "same cost" {
		f.Dear = d.span(ms, 100*ms)
		f.Cheap = f.Dear
	}
	f.Patience = max(pick(d, 500*ms, sec, 2*sec), 4*f.Dear)
	f.UserRate = math.Round(min(d.between(0.5, 2)*float64(f.Users), d.between(0.1, 0.5)*float64(f.Slots)/f.Cheap.Seconds()) + 0.5)
	if f.Target == "another" && d.chance(0.5) && (!f.mingled() || f.heavyKeys()) {
		f.SearchRate = math.Round(10*min(0.1*float64(f.Slots)/f.Dear.Seconds(), f.UserRate/5)) / 10
	}
	return f
}

func (f *flood) rate() float64 { return f.Times * float64(f.Slots) / f.Dear.Seconds() }

// mingled reports whether the flood's keys are as well known as the users'.
func (f *flood) mingled() bool { return f.Start == "warm" || f.Start == "cold" }

// heavyKeys reports whether each of the flood's keys asks far more often than a user.
func (f *flood) heavyKeys() bool {
	return f.rate()/float64(f.Keys) > 8*max(f.UserRate/float64(f.Users), 1)
}

// separable reports whether anything tells the users from the flood. A flood that has warmed up, on
// the users' own route, gives itself away only by how often each key asks or, if its keys are so few
// that all are served at once, by what they cost.
func (f *flood) separable() bool {
	fewKeys := f.Target == "same" && f.Dear > 8*f.Cheap && f.Keys <= uint64(f.Slots)
	return !f.mingled() || f.Target == "another" && f.Dear > 4*f.Cheap || f.heavyKeys() || fewKeys
}

func (f *flood) shape(from time.Duration) func(time.Duration) float64 {
	return func(at time.Duration) float64 {
		switch f.Shape {
		case "ramped":
			return float64(at-from) / float64(8*sec)
		case "pulsed":
			return float64(1 - (at-from)/(1500*ms)%2)
		}
		return 1
	}
}

// floodScore is in percent. Both count the onset.
type floodScore struct{ users, goodput float64 }

func (f *flood) play(seed uint64) floodScore {
	s, from := newServer(seed, f.Cores, true), calmLength
	const userKeys, floodKeys, cheapRoutes, dearRoutes = 0, 1 << 20, 0, 1000
	for key := range f.Users { // they have been coming for longer than the simulation lasts
		if f.Start != "cold" {
			s.core.Welcome(s.now, []uint64{hash(userKeys + key)})
		}
	}
	if f.Start == "cold" || f.Start == "joins" {
		from = 0
	}
	if f.Start == "joins" {
		s.core.Forewarn(s.now)
		s.effects(false)
	}
	until, use := from+floodLength, f.build(s)
	cheap, dear := use(s.logNormal(f.Cheap, f.Sigma, f.Patience/2)), use(s.logNormal(f.Dear, f.Sigma, f.Patience/2))
	base := traffic{until: until, patience: f.Patience, deadline: f.Deadlines, routes: f.Routes}
	send := func(rate float64, h handler, firstKey, keys, firstRoute uint64, edit func(*traffic)) *traffic {
		tr := base
		tr.rate, tr.handler, tr.firstKey, tr.keys, tr.firstRoute = rate, h, firstKey, keys, firstRoute
		if edit != nil {
			edit(&tr)
		}
		return s.send(tr)
	}
	flooding := func(tr *traffic) { tr.from, tr.shape, tr.post = from, f.shape(from), f.Post }
	target := uint64(cheapRoutes)
	if f.Target == "another" {
		target = dearRoutes
	}

	users := []*traffic{send(f.UserRate, cheap, userKeys, f.Users, cheapRoutes, nil)}
	if f.SearchRate > 0 {
		users = append(users, send(f.SearchRate, dear, userKeys, f.Users, dearRoutes, nil))
	}
	if f.Elsewhere {
		send(2*f.UserRate, s.sleep(always(ms)), userKeys, f.Users, 3*dearRoutes, nil)
	}
	if f.Start == "warm" {
		for key := range f.Keys {
			s.core.Welcome(s.now, []uint64{hash(floodKeys + key)})
		}
	}
	all := append(slices.Clone(users), send(f.rate(), dear, floodKeys, f.Keys, target, flooding))
	var second *traffic
	if f.TwoPools {
		second = send(1000, s.pool(pool{slots: 5})(always(15*ms)), 2*floodKeys, 1000, 2*dearRoutes, func(tr *traffic) {
			flooding(tr)
			tr.routes = 1
		})
	}
	s.runUntil(until + f.Patience)

	score := floodScore{gather(users).between(from, until).served(), goodput(gather(all), from, until, f.Slots, f.demand(from))}
	if second != nil {
		score.goodput = min(score.goodput, goodput(second.requests, from, until, 5, func(at time.Duration) float64 { return 15 * f.shape(from)(at) }))
	}
	return score
}

// demand returns the seconds of work a second that are asked for at each time.
func (f *flood) demand(from time.Duration) func(time.Duration) float64 {
	return func(at time.Duration) float64 {
		return f.UserRate*f.Cheap.Seconds() + (f.SearchRate+f.rate()*min(f.shape(from)(at), 1))*f.Dear.Seconds()
	}
}

func gather(traffics []*traffic) (all requests) {
	for _, tr := range traffics {
		all = append(all, tr.requests...)
	}
	return all
}

// goodput is the work answered in time, as a percentage of what could have been done without waiting.
func goodput(all requests, from, until time.Duration, slots int, demand func(time.Duration) float64) float64 {
	possible := 0.0
	for at := from; at < until; at += 10 * ms {
		possible += min(demand(at), float64(slots)) / 100
	}
	return min(100*all.between(from, until).work()/possible, 100)
}

func (f flood) String() string {
	type plain flood
	return fmt.Sprintf("%+v", plain(f))
}
