package shed

import (
	"fmt"
	"hash/maphash"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/client"
	"github.com/scupper-go/scupper/internal/clock"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/memo"
	"github.com/scupper-go/scupper/internal/overload"
)

// Shedder refuses the work that a process cannot finish in time. Use one for the
// whole process. It is safe for concurrent use, owns no goroutine while idle and
// needs no closing.
type Shedder struct {
	base   *guard.Base
	config Config
	key    *memo.Func
	route  *memo.Func    // nil without Config.Route
	source client.Source // of the keys
	seed   maphash.Seed
	core   *overload.Core
	probe  *probe
	uptime uptime
	tally  tally
	ranks  ranks
	roster roster
	probes guard.Probes

	nextSignals atomic.Int64

	// mu is the core's lock. A calm request does not take it.
	mu                sync.Mutex
	latest            time.Duration
	decided, recalled []*admission // to be told before the lock is released
	ticking           bool
	overloaded        bool // as last reported
}

// New returns a shedder, or an error that names the bad field.
func New(config Config) (*Shedder, error) {
	base, err := guard.New("shed", config.Name, config.Store != nil, config.Options)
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
	key, source := memo.NewFunc(config.Key), client.Configured
	if key == nil {
		key, source = guard.Peer, client.Peer
	}
	if config.Health == nil {
		config.Health = IsHealthProbe
	}
	config.Signals = slices.Clone(config.Signals)
	s := &Shedder{base: base, config: config, key: key, route: memo.NewFunc(config.Route), source: source, seed: maphash.MakeSeed(), probe: probe, core: overload.New(runtime.GOMAXPROCS(0), config.MaxConcurrent)}
	s.uptime.start = clock.Now() - time.Hour // so that the core's zero times are long past
	s.planExchange(0)
	return s, nil
}

// SetShadow switches shadow mode. In it nothing waits, so the shedder can only
// estimate what it would have refused.
func (s *Shedder) SetShadow(on bool) { s.base.SetShadow(on) }

// now returns the time without the lock.
func (s *Shedder) now() time.Duration { return s.timeAt(clock.Now()) }

// timeAt is now for a caller that has just read the shared clock.
func (s *Shedder) timeAt(reading time.Duration) time.Duration {
	if now, steady := s.uptime.at(reading); steady {
		return now
	}
	now := s.lock()
	s.unlock()
	return now
}

// lock takes the lock and returns the time, which never goes back.
func (s *Shedder) lock() time.Duration {
	s.mu.Lock()
	now, steady := s.uptime.at(clock.Now())
	if !steady { // any timer or probe is stranded
		now, s.ticking = s.uptime.resume(s.latest), false
		s.roster.planned.Store(false)
		s.core.ProbeBack(now)
	}
	s.latest = max(s.latest, now)
	return s.latest
}

// unlock does what the core has asked for, and releases the lock.
func (s *Shedder) unlock() {
	if slices.ContainsFunc(s.decided, func(a *admission) bool { return a.Verdict == overload.Admitted }) {
		s.probeIfDue(s.latest, true)
	}
	for _, a := range s.decided {
		close(a.wake)
	}
	clear(s.decided)
	recalled := s.recalled
	s.decided, s.recalled = s.decided[:0], nil
	if !s.ticking && s.core.Busy(s.latest) {
		s.ticking = true
		time.AfterFunc(overload.TickInterval, s.tick)
	}
	s.mu.Unlock()
	for _, a := range recalled {
		a.cancel()
	}
}

func (s *Shedder) probeIfDue(now time.Duration, urgent bool) {
	if s.core.ProbeDue(now, urgent) {
		go s.sendProbe(s.uptime.jumps.Load())
	}
}

func (s *Shedder) sendProbe(jumps uint32) {
	s.probe.roundTrip()
	if jumps != s.uptime.jumps.Load() {
		return
	}
	s.core.ProbeBack(s.lock())
	s.unlock()
	s.planExchange(exchangeInterval)
}

// tick runs while anyone waits or is watched, and until an overload is over.
func (s *Shedder) tick() {
	procs := runtime.GOMAXPROCS(0) // it follows the container's quota
	now := s.lock()
	s.ticking, s.core.Procs = false, procs
	if s.core.Tick(now) {
		s.probeIfDue(now, true)
	}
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
