package bulkhead

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/store"
)

// Bulkhead caps concurrent work. It is safe for concurrent use, owns no goroutine
// and needs no closing.
type Bulkhead struct {
	base   *guard.Base
	config Config
	outage *guard.Outage

	mu     sync.Mutex
	places places
	queue  queue
	counts guard.Tally

	watched  map[*watch]struct{} // the work that could be recalled
	recalled uint64

	nextCensus time.Time // of any compartment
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
	b := &Bulkhead{base: base, config: config, outage: guard.NewOutage(base, fleet, config.Replicas), watched: map[*watch]struct{}{}}
	b.places.init(size)
	return b, nil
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
	if size.compartmented() && !b.places.keyed {
		return errors.New("bulkhead: Size.MaxPerKey and Size.Guaranteed need a bulkhead that was made with compartments")
	}
	b.places.resize(size)
	b.queue.admit(&b.places, time.Now())
	return nil
}

// SetShadow switches shadow mode, in which nobody waits and nothing is recalled.
func (b *Bulkhead) SetShadow(on bool) { b.base.SetShadow(on) }

// Stats describes a [Bulkhead].
type Stats struct {
	Name   string
	Shadow bool
	Size   Size

	// Each decision since the bulkhead was made counts as one of these.
	Admitted, Refused, ShadowRefused uint64

	// Recalled counts the admitted work that was ended to give its place to another client or host.
	Recalled uint64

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
		InFlight: b.places.inFlight(), Waiting: len(b.queue.waiters), Compartments: len(b.places.compartments),
		Recalled:    b.recalled,
		StoreErrors: b.outage.Errors(), InFallback: b.outage.Active(),
	}
	stats.Admitted, stats.Refused, stats.ShadowRefused = b.counts.Totals()
	stats.Admitted += b.places.passed()
	return stats
}
