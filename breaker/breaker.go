package breaker

import (
	"fmt"
	"sync"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/evict"
	"github.com/scupper-go/scupper/internal/guard"
)

// maxCircuits bounds the table. Closed circuits that were used least lately go first.
const maxCircuits = 4096

// Breaker is a set of circuits with one configuration. It is safe for concurrent
// use, owns no goroutine while idle and needs no closing.
type Breaker struct {
	base   *guard.Base
	policy *policy
	clock  clock

	circuits evict.Table[circuit]

	mu      sync.RWMutex // held to add a circuit, so that these agree with the table
	forced  State        // of new circuits
	evicted guard.Tally  // the counts of those that have gone

	refusals guard.Counts // those made without a circuit's lock
}

// New returns a breaker, or an error that names the bad field.
func New(config Config) (*Breaker, error) {
	base, err := guard.New("breaker", config.Name, false, config.Options)
	if err != nil {
		return nil, fmt.Errorf("breaker: %w", err)
	}
	if err := config.check(); err != nil {
		return nil, fmt.Errorf("breaker: Config.%w", err)
	}
	b := &Breaker{base: base, policy: newPolicy(config)}
	b.circuits.Max, b.circuits.Worth = maxCircuits, (*circuit).worth
	b.clock.start = time.Now().Add(-time.Hour) // so that no time is zero
	return b, nil
}

func (b *Breaker) add(key string) *circuit {
	c, gone := b.insert(guard.Bounded(key))
	if gone != nil {
		gone.inspect() // which reports its change of state, now that no lock is held
	}
	c.inspect()
	return c
}

// insert returns a key's circuit, and any that was evicted to make room for it.
func (b *Breaker) insert(key string) (c, gone *circuit) {
	b.mu.Lock()
	defer b.mu.Unlock()
	c = &circuit{policy: b.policy, breaker: b, key: key, forced: b.forced}
	if c.forced == StateForcedOpen {
		c.publish()
	}
	c, gone = b.circuits.Add(key, c)
	if gone != nil {
		gone.lock()
		defer gone.mu.Unlock()
		gone.reset(StateClosed) // so that its calls cannot open it again
		gone.unlockLanes()
		b.evicted.Merge(gone.counts)
	}
	return c, gone
}

func (c *circuit) worth() float64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.forced == c.breaker.forced && c.quiet() { // it would come back as it is
		return float64(c.lastUse)
	}
	return float64(1+max(c.forced, c.shown))*1e18 + float64(c.lastUse)
}

// All stands for every key, now and to come, in ForceOpen, ForceClosed and Reset.
const All = "*"

// ForceOpen refuses all calls for a key until Reset.
func (b *Breaker) ForceOpen(key string) { b.set(key, StateForcedOpen) }

// ForceClosed lets all calls for a key through until Reset.
func (b *Breaker) ForceClosed(key string) { b.set(key, StateForcedClosed) }

// Reset closes a key's circuit, and forgets its calls.
func (b *Breaker) Reset(key string) { b.set(key, StateClosed) }

func (b *Breaker) set(key string, state State) {
	var circuits []*circuit
	if key == All {
		b.mu.Lock()
		b.forced, circuits = state, b.circuits.Values()
		b.mu.Unlock()
	} else {
		circuits = append(circuits, b.circuits.GetOr(key, b.add))
	}
	for _, c := range circuits {
		c.lock()
		c.reset(state)
		c.unlock()
	}
}

// State returns the state of a key's circuit. One that is open for some clients alone is
// closed while others are being served. On a Transport the key is the host in lower case,
// with its port unless that is the scheme's own.
func (b *Breaker) State(key string) State {
	b.mu.RLock()
	c, state := b.circuits.Get(guard.Bounded(key)), b.forced
	b.mu.RUnlock()
	if c != nil {
		state, _, _ = c.inspect()
	}
	return state
}

func (c *circuit) inspect() (state State, counts guard.Tally, heldClients int) {
	c.lock()
	defer c.unlock()
	c.advance(c.now())
	state, _ = c.state()
	for _, g := range c.held {
		if g.machine != nil {
			heldClients++
		}
	}
	return state, c.counts, heldClients
}

// SetShadow switches shadow mode, in which circuits open and close as usual but
// refuse nothing.
func (b *Breaker) SetShadow(on bool) { b.base.SetShadow(on) }

// Stats describes a [Breaker].
type Stats struct {
	Name   string
	Shadow bool

	// Each decision since the breaker was made counts as one of these.
	Admitted, Refused, ShadowRefused uint64

	// Circuits is the number kept, and NotClosed the state of each that is not closed.
	Circuits  int
	NotClosed map[string]State

	// HeldClients is how many clients have a circuit open or half-open for them alone.
	HeldClients int
}

// Stats returns the breaker's current figures.
func (b *Breaker) Stats() Stats {
	b.mu.RLock()
	circuits, totals := b.circuits.Values(), b.evicted
	b.mu.RUnlock()
	stats := Stats{Name: b.base.Name, Shadow: b.base.Shadow(), Circuits: len(circuits), NotClosed: map[string]State{}}
	for _, c := range circuits {
		state, counts, heldClients := c.inspect()
		stats.HeldClients += heldClients
		totals.Merge(counts)
		if state != StateClosed {
			stats.NotClosed[c.key] = state
		}
	}
	_, refused, shadowRefused := b.refusals.Totals()
	totals.Merge(guard.Tally{scupper.EventRefused: refused, scupper.EventShadowRefused: shadowRefused})
	stats.Admitted, stats.Refused, stats.ShadowRefused = totals.Totals()
	return stats
}
