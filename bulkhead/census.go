package bulkhead

import (
	"context"
	"time"

	"github.com/scupper-go/scupper/internal/digest"
	"github.com/scupper-go/scupper/store"
)

const (
	// A process takes a census of one compartment at most once in censusEvery, and of any at most once
	// in censusGap, which bounds what many keys can leave in the store.
	censusEvery = 100 * time.Millisecond
	censusGap   = 10 * time.Millisecond
)

// member is a client in a compartment that the fleet shares.
type member struct {
	key, client string
	compartment *compartment
	party       *party // nil if the compartment is the client's own, or the client is unknown
}

func (c *claim) member() member {
	m := member{key: c.key, client: c.client, compartment: c.compartment}
	if c.client != "" && !c.keyIsClient {
		m.party = c.parties[byClientInCompartment]
	}
	return m
}

// census tells the other processes of a client, and learns how many clients the fleet has lately seen
// in its compartment. They are counted as the holders of a second pool, whose leases are left to expire.
func (b *Bulkhead) census(m member) {
	if m.party == nil || b.outage.Active() {
		return
	}
	fleet, now := &m.compartment.fleet, time.Now()
	b.mu.Lock()
	due := !now.Before(fleet.nextCensus) && !now.Before(b.nextCensus)
	if due {
		fleet.nextCensus, b.nextCensus = now.Add(censusEvery), now.Add(censusGap)
	}
	b.mu.Unlock()
	if !due {
		return
	}
	pool, err := b.config.Store.Hold(context.Background(), store.Lease{
		Name: b.base.Name + "/clients", Key: m.key, Holder: digest.Of(m.client), Slots: maxIdleInCompartment, TTL: partyLife,
	})
	b.noteStore(err)
	b.mu.Lock()
	defer b.mu.Unlock()
	m.compartment.clients.inFleet = pool.InUse
}

// giveWay recalls one piece of stuck work, if the fleet has fewer places free than a client should leave
// for those that only other processes have seen. Those cannot recall it themselves.
func (b *Bulkhead) giveWay(m member, free int) {
	if m.party == nil {
		return
	}
	b.census(m)
	clients := &m.compartment.clients
	b.mu.Lock()
	headroom := m.party.headroom(m.compartment.fleet.capacity(b.places.FleetMax), m.compartment.inFlight, 0, time.Now())
	needed := clients.othersElsewhere() && free+m.party.recalled < headroom
	b.mu.Unlock()
	if needed && !b.base.Shadow() {
		stranger := &claim{rule: ruleFleet, account: account{compartment: m.compartment}}
		stranger.parties[byClientInCompartment] = &party{ledger: clients}
		b.recallFor(stranger, nil, nil)
	}
}
