package shed

import (
	"fmt"
	"hash/maphash"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/overload"
	"github.com/scupper-go/scupper/keyfunc"
)

// Shedder refuses the work that a process cannot finish in time. Use one for the
// whole process. It is safe for concurrent use, owns no goroutine while idle and
// needs no closing.
type Shedder struct {
	base   *guard.Base
	config Config
	seed   maphash.Seed
	start  time.Time
	probe  *probe
	ranks  ranks

	jumps       atomic.Uint32 // of the clock
	nextSignals atomic.Int64  // a Duration since start

	mu          sync.Mutex
	core        *overload.Core
	clock, skew time.Duration
	ticking     bool
	overloaded  bool // as last reported
	tally       tally
}

// New returns a shedder, or an error that names the bad field.
func New(config Config) (*Shedder, error) {
	base, err := guard.New("shed", config.Name, false, config.Options)
	if err == nil {
		err = config.check()
	}
	if err != nil {
		return nil, fmt.Errorf("shed: %w", err)
	}
	probe, err := newProbe()
	if err != nil {
		return nil, fmt.Errorf("shed: %w", err)
	}
	if config.Key == nil {
		config.Key = keyfunc.Peer()
	}
	if config.Health == nil {
		config.Health = IsHealthProbe
	}
	config.Signals = slices.Clone(config.Signals)
	core := overload.New(runtime.GOMAXPROCS(0), config.MaxConcurrent, rand.Uint64())
	core.Ranked = config.Priority != nil
	return &Shedder{
		base: base, config: config, seed: maphash.MakeSeed(), probe: probe, core: core,
		start: time.Now().Add(-time.Hour), // so that the core's zero times are long past
	}, nil
}

// SetShadow switches shadow mode. In it nothing waits, so the shedder can only
// estimate what it would have refused.
func (s *Shedder) SetShadow(on bool) { s.base.SetShadow(on) }

// lock takes the lock and returns the time, which never goes back.
func (s *Shedder) lock() time.Duration {
	now := time.Since(s.start)
	s.mu.Lock()
	// Going into or out of a synctest bubble moves the time by decades, and strands
	// any timer or probe.
	if now += s.skew; (now - s.clock).Abs() > 10*365*24*time.Hour {
		s.skew, now, s.ticking = s.skew+s.clock-now, s.clock, false
		s.jumps.Add(1)
		s.core.ProbeBack(now)
	}
	s.clock = max(s.clock, now)
	return s.clock
}

// unlock does what the core has asked for, and releases the lock.
func (s *Shedder) unlock() {
	core := s.core
	if core.WantsProbe {
		core.WantsProbe = false
		go s.sendProbe(s.jumps.Load())
	}
	for i, ticket := range core.Decided {
		if ticket.Wake != nil {
			close(ticket.Wake)
		}
		core.Decided[i] = nil
	}
	core.Decided = core.Decided[:0]
	if !s.ticking && core.Busy(s.clock) {
		s.ticking = true
		time.AfterFunc(overload.TickInterval, s.tick)
	}
	s.mu.Unlock()
}

func (s *Shedder) sendProbe(jumps uint32) {
	if s.probe.roundTrip(); jumps != s.jumps.Load() {
		return
	}
	now := s.lock()
	s.core.ProbeBack(now)
	s.unlock()
}

// tick runs while anyone waits, and until an overload is over.
func (s *Shedder) tick() {
	procs := runtime.GOMAXPROCS(0) // it follows the container's quota
	now := s.lock()
	s.ticking, s.core.Procs = false, procs
	s.core.Tick(now)
	was, is := s.overloaded, s.core.Overloaded(now)
	s.overloaded = is
	s.unlock()

	if event := (scupper.Event{Kind: scupper.EventStateChanged, From: scupper.StateNormal, To: scupper.StateOverloaded}); was != is {
		if was {
			event.From, event.To = event.To, event.From
		}
		s.base.Emit(event)
	}
}
