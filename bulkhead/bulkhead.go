package bulkhead

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/store"
)

// Bulkhead caps concurrent work. It is safe for concurrent use, owns no goroutine
// and needs no closing.
type Bulkhead struct {
	base   *guard.Base
	config Config
	keyed  bool
	outage *guard.Outage

	mu     sync.Mutex
	places places
	queue  queue
	counts guard.Tally
}

// New returns a bulkhead, or an error that names the bad field.
func New(config Config) (*Bulkhead, error) {
	base, err := guard.New("bulkhead", config.Name, config.Store != nil, config.Options)
	if err != nil {
		return nil, fmt.Errorf("bulkhead: %w", err)
	}
	if err := config.check(); err != nil {
		return nil, fmt.Errorf("bulkhead: Config.%w", err)
	}
	size := config.size()
	if config.MaxQueue > 0 || config.MaxWait > 0 {
		config.MaxQueue, config.MaxWait = cmp.Or(config.MaxQueue, size.MaxConcurrent), cmp.Or(config.MaxWait, time.Second)
	}
	config.LeaseTTL = cmp.Or(config.LeaseTTL, 15*time.Second)
	fleet, _ := config.Store.(store.Fleet)
	return &Bulkhead{
		base: base, config: config, keyed: size.compartmented(), outage: guard.NewOutage(base, fleet, config.Replicas),
		places: places{Size: size, byKey: map[string]*compartment{}},
	}, nil
}

// keyFunc returns the configured key function or else the default, or nil if there
// are no compartments.
func (b *Bulkhead) keyFunc(byDefault keyfunc.Func) keyfunc.Func {
	if b.config.Key != nil || !b.keyed {
		return b.config.Key
	}
	return byDefault
}

// Resize changes the caps in this process; a zero field keeps its value. Work that
// is running over a lowered cap finishes.
func (b *Bulkhead) Resize(size Size) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	old := b.places.Size
	size = Size{
		cmp.Or(size.MaxConcurrent, old.MaxConcurrent), cmp.Or(size.MaxPerKey, old.MaxPerKey),
		cmp.Or(size.Guaranteed, old.Guaranteed), cmp.Or(size.FleetMax, old.FleetMax),
	}
	if err := size.check(b.config.Store != nil); err != nil {
		return fmt.Errorf("bulkhead: Size.%w", err)
	}
	if size.compartmented() && !b.keyed {
		return errors.New("bulkhead: Size.MaxPerKey and Size.Guaranteed need a bulkhead that was made with compartments")
	}
	b.places.resize(size)
	b.queue.admit(&b.places)
	return nil
}

// SetShadow switches shadow mode, in which nobody waits.
func (b *Bulkhead) SetShadow(on bool) { b.base.SetShadow(on) }

// Stats describes a [Bulkhead].
type Stats struct {
	Name   string
	Shadow bool
	Size   Size

	// Each decision since the bulkhead was made counts as one of these.
	Admitted, Refused, ShadowRefused uint64

	InFlight, Waiting, Compartments int

	// StoreErrors counts the calls to the Store that failed. InFallback is true from
	// such a failure until a call succeeds a second or more after the last.
	StoreErrors uint64
	InFallback  bool
}

// Stats returns the bulkhead's current figures.
func (b *Bulkhead) Stats() Stats {
	b.mu.Lock()
	defer b.mu.Unlock()
	stats := Stats{
		Name: b.base.Name, Shadow: b.base.Shadow(), Size: b.places.Size,
		InFlight: b.places.inFlight, Waiting: len(b.queue), Compartments: len(b.places.byKey),
		StoreErrors: b.outage.Errors(), InFallback: b.outage.Active(),
	}
	stats.Admitted, stats.Refused, stats.ShadowRefused = b.counts.Totals()
	return stats
}
