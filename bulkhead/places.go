package bulkhead

import (
	"cmp"
	"hash/maphash"
	"time"
)

const (
	// maxIdle is how many compartments are kept with nothing in them. The others
	// are bounded by MaxConcurrent and MaxQueue.
	maxIdle = 4096

	// A ledger needs idle parties only to know that there are others, and roughly how many.
	maxIdleParties       = 256
	maxIdleInCompartment = 8

	// shareLife is how long, at least, an idle compartment's share is kept for it.
	shareLife = 10 * time.Second
)

// places counts the work in progress: in all, by compartment and by party.
type places struct {
	gate
	Size
	keyed  bool // there are compartments
	seed   maphash.Seed
	serial uint64 // of the latest admission

	ledgers [byClientInCompartment]ledger

	compartments map[uint64]*compartment // by the hash of the key
	unused       int                     // the sum of the shares that compartments are not using
	nextSweep    time.Time
}

type compartment struct {
	id                uint64
	inFlight, waiting int
	used              bool // since the last sweep
	clients           ledger
	fleet             fleetView
}

func (c *compartment) idle() bool { return c.inFlight == 0 && c.waiting == 0 }

func (p *places) init(size Size) {
	p.keyed, p.seed, p.compartments = size.compartmented(), maphash.MakeSeed(), map[uint64]*compartment{}
	for way := range p.ledgers {
		p.ledgers[way].maxIdle = maxIdleParties
	}
	p.resize(size)
}

func (p *places) unusedBy(c *compartment) int { return max(0, p.Guaranteed-c.inFlight) }

// perKey returns the most that one compartment can hold.
func (p *places) perKey() int {
	return min(p.MaxConcurrent, cmp.Or(p.MaxPerKey, p.MaxConcurrent), cmp.Or(p.FleetMax, p.MaxConcurrent))
}

// open finds a claim's account. The caller must use it or call tidy. A host or client that is also
// the key is counted once, as the key.
func (p *places) open(c *claim, now time.Time) {
	key := maphash.String(p.seed, c.key)
	c.account = account{offLimits: c.reserve}
	c.parties[byKey] = p.ledgers[byKey].party(key, now)
	if p.keyed {
		c.compartment = p.compartment(key, now)
	}
	if c.host != "" && c.host != c.key {
		c.parties[byHost] = p.ledgers[byHost].party(maphash.String(p.seed, c.host), now)
	}
	client, same := maphash.String(p.seed, c.client), c.key != "" && c.client == c.key
	if !same && !c.keyIsClient {
		c.parties[byClient] = p.ledgers[byClient].party(client, now)
	}
	if !same && (p.MaxPerKey > 0 || p.FleetMax > 0) {
		c.parties[byClientInCompartment] = c.compartment.clients.party(client, now)
	}
}

func (p *places) compartment(id uint64, now time.Time) *compartment {
	c := p.compartments[id]
	if c == nil {
		p.sweep(now)
		c = &compartment{id: id, clients: ledger{maxIdle: maxIdleInCompartment}}
		p.compartments[id] = c
		p.unused += p.Guaranteed
	}
	c.used = true
	return c
}

// usable returns how many places may be taken before a's priority keeps it out.
func (p *places) usable(a *account) int {
	return p.MaxConcurrent - min(a.offLimits, p.MaxConcurrent/2)
}

// obstacle returns the rule that keeps a from starting one more, were there so many extra places,
// or "" if none does.
func (p *places) obstacle(a *account, extra int, now time.Time) string {
	inFlight, usable := p.inFlight(), p.usable(a)
	free := usable + extra - inFlight
	switch {
	case inFlight >= p.MaxConcurrent+extra:
		return ruleTotal
	case free <= 0:
		return rulePriority
	}
	var headroom [ways]int
	for way, party := range a.each {
		if way == byClientInCompartment {
			headroom[way] = party.headroom(p.perKey(), a.compartment.inFlight, 0, now)
		} else {
			headroom[way] = party.headroom(usable, inFlight, 0, now)
		}
	}
	if c := a.compartment; c != nil {
		switch freeInside := p.perKey() + extra - c.inFlight; {
		case freeInside <= 0:
			return ruleKey
		case freeInside <= headroom[byClientInCompartment]:
			return ruleShare
		case c.inFlight < p.Guaranteed:
			headroom[byKey] = 0
		case p.Guaranteed > 0:
			p.sweep(now)
			if free <= p.reserved() {
				return ruleKey
			}
			headroom[byKey] = max(headroom[byKey], p.reserved())
		}
	}
	// These add up, so that a busy host's biggest client stops before its other clients must.
	if free <= headroom[byKey]+headroom[byHost]+headroom[byClient] {
		return ruleShare
	}
	return ""
}

// reserved is what may not be borrowed, since not all work can be recalled.
func (p *places) reserved() int { return min(p.unused+p.Guaranteed, p.MaxConcurrent/2) }

// crowded reports whether so much is taken that a's next place may have to be taken back.
func (p *places) crowded(a *account) bool {
	return p.inFlight() > roomy(p.MaxConcurrent) ||
		a.parties[byClientInCompartment] != nil && (p.FleetMax > 0 || a.compartment.inFlight > roomy(p.perKey()))
}

func (p *places) start(a *account) {
	p.hold()
	p.addInside(a.compartment, 1)
	p.serial++
	for way, party := range a.each {
		if way == byClientInCompartment {
			party.start(p.serial, a.compartment.inFlight)
		} else {
			party.start(p.serial, p.inFlight())
		}
	}
}

func (p *places) finish(a *account, recalled bool, now time.Time) {
	p.held--
	p.addInside(a.compartment, -1)
	for _, party := range a.each {
		party.finish(recalled, now)
	}
	p.tidy(a)
}

func (p *places) addInside(c *compartment, n int) {
	if c != nil {
		p.unused -= p.unusedBy(c)
		c.inFlight += n
		p.unused += p.unusedBy(c)
	}
}

// tidy drops the parts of an account that are idle, if their tables are full.
func (p *places) tidy(a *account) {
	for _, party := range a.each {
		party.tidy()
	}
	if c := a.compartment; c != nil && c.idle() && len(p.compartments) > maxIdle {
		p.drop(c)
	}
}

func (p *places) drop(c *compartment) {
	if p.compartments[c.id] == c {
		delete(p.compartments, c.id)
		p.unused -= p.Guaranteed
	}
}

// sweep drops the compartments that have been idle for a whole period.
func (p *places) sweep(now time.Time) {
	if now.Before(p.nextSweep) {
		return
	}
	p.nextSweep = now.Add(shareLife)
	for _, c := range p.compartments {
		if c.idle() && !c.used {
			p.drop(c)
		}
		c.used = false
	}
}

func (p *places) resize(size Size) {
	p.Size, p.unused = size, 0
	p.gate.resize(size.MaxConcurrent)
	for _, c := range p.compartments {
		p.unused += p.unusedBy(c)
	}
}
