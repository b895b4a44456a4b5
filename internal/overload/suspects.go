package overload

import (
	"slices"
	"time"
)

// A kind with this share of the unusual work is taken on its own. Kinds that queue for the cores
// are sure to have the same bottleneck, and so are parted only if there is next to nothing else.
const ownShare, ownShareOfCores = 0.3, 0.8

// group is one kind or, if kind is nil, all those of the strangers or of the regulars that have no lane.
type group struct {
	kind    *kind
	regular bool
}

func (g group) has(k *kind) bool {
	return k == g.kind || g.kind == nil && k.lane == nil && k.regular() == g.regular
}

// suspect is a group that has more requests than usual, and so may be causing a queue.
type suspect struct {
	group
	except []*kind // those that are suspects on their own
	costs  moments // of its requests
	oldest time.Duration

	asks              float64 // the seconds of work a second, beyond what is usual
	surged            bool
	timeouts, answers float64 // lately
}

func (s *suspect) has(k *kind) bool { return s.group.has(k) && !slices.Contains(s.except, k) }

// suspects returns those that have no proven window, and are not just caught in another's queue.
func (c *Core) suspects(now time.Duration) []*suspect {
	if c.suspected == now {
		return c.suspectsNow
	}
	all := c.gather(now)
	for _, s := range all {
		c.weigh(s, now)
	}
	c.suspected, c.suspectsNow = now, slices.DeleteFunc(slices.Clone(all), func(s *suspect) bool {
		return c.laneOf(s.group).window.proven() || s.costs.count < 3 || slices.ContainsFunc(all, func(other *suspect) bool { return c.caught(s, other, now) })
	})
	return c.suspectsNow
}

// gather sorts the unusual requests into groups.
func (c *Core) gather(now time.Duration) []*suspect {
	tickets := slices.DeleteFunc(slices.Concat(c.running, c.lanes[0].waiting, c.lanes[1].waiting), func(t *Ticket) bool { return !t.excess })
	total, counts := 0.0, map[*kind]float64{}
	for _, t := range tickets {
		total += t.kind.cost()
		counts[t.kind]++
	}
	share := ownShare
	if c.cpu.hogged(now) > 0 {
		share = ownShareOfCores
	}
	all := []*suspect{{group: c.lanes[0].group}, {group: c.lanes[1].group}}
	for _, t := range tickets {
		k := t.kind
		rest := all[side(k.regular())]
		s := rest
		if i := slices.IndexFunc(all, func(s *suspect) bool { return s.kind == k }); i >= 0 {
			s = all[i]
		} else if k.lane != nil || !t.lane.window.proven() && counts[k] >= 3 && counts[k]*k.cost() >= share*total {
			s = &suspect{group: group{k, k.regular()}}
			all, rest.except = append(all, s), append(rest.except, k)
		}
		s.costs.add(k.cost())
		if t.started != 0 {
			s.oldest = max(s.oldest, t.age(now))
		}
	}
	return all
}

// weigh works out what a suspect asks for.
func (c *Core) weigh(s *suspect, now time.Duration) {
	var own, both demand
	ordinary := 0.0
	for k := range c.kinds.all() {
		if !s.has(k) {
			continue
		}
		d := k.demand(now)
		s.asks += (d.now - 0.75*d.usual) / recentMemory.Seconds() * k.cost()
		if timeouts := k.timeouts.at(now); timeouts > 0.01 { // the other kinds may not use the bottleneck
			s.timeouts, s.answers = s.timeouts+timeouts, s.answers+k.answers.at(now)
		}
		if s.costs.dwarf(k.cost()) {
			continue
		}
		ordinary += float64(k.ordinary.Load())
		own.add(d)
		both.add(d)

		// Strangers become regulars, so a rise in regulars counts only as far as strangers have not fallen.
		if strangers := c.kinds.lookup(k.id &^ 1); s.regular && strangers != nil {
			d = strangers.demand(now)
			both.add(demand{min(d.now, d.usual), d.usual})
		}
	}
	piledUp := s.costs.count > 4+3*ordinary && own.now > 3*own.usual && both.now > 3*both.usual // slow requests are too few to surge
	s.asks, s.surged = max(s.asks, 0), piledUp || own.surged() && both.surged()
}

// caught reports whether s may only be caught in the other's queue: it asks for much less, and has
// not waited much longer. Regulars who ask for no more than usual are not blamed while strangers can be.
func (c *Core) caught(s, other *suspect, now time.Duration) bool {
	if s == other || other.costs.count < 3 && !c.laneOf(other.group).gated() {
		return false
	}
	outranks, l := s.regular && !other.regular, c.laneOf(other.group)
	if l.window.stage == steering && now-c.lastBacklog > MaxWait && s.costs.count > 4*l.running()+16 && s.oldest > longWait {
		return false // the other has long been held to far fewer
	}
	if outranks && !s.surged && (l.gated() && l.running() > l.window.floor || !l.window.proven() && other.asks > s.asks) {
		return true
	}
	if s.surged && !other.costs.dwarf(s.costs.mean()) && c.cpu.hogged(now) > 0 { // both are taking the cores
		return false
	}
	asksLess := other.asks > 3*s.asks || outranks && other.asks > s.asks/2
	return asksLess && 2*other.costs.sum > s.costs.sum && s.oldest < 2*other.oldest+longWait
}

func side(regular bool) int {
	if regular {
		return 1
	}
	return 0
}
