package degrade

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/clock"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/memo"
	"github.com/scupper-go/scupper/store"
)

// Ladder holds a service's level and its last good responses. It is safe for
// concurrent use, owns no goroutine and needs no closing.
type Ladder struct {
	probes guard.Probes
	base   *guard.Base
	config Config
	start  time.Duration // on the shared clock

	switchName string
	local      atomic.Pointer[store.Switch] // a level set by hand that is in no store
	automatic  automatic
	reported   atomic.Uint32

	storage *storage
	public  *Cache // of responses that say they are public
	hit     []string

	hasUsers           atomic.Bool // PerUser has been called
	variesByCredential atomic.Bool // Handler has seen a response that does, so it looks for them all on arrival

	counts guard.Counts
	stale  atomic.Uint64
}

// New returns a ladder, or an error that names the bad field.
func New(config Config) (*Ladder, error) {
	base, err := guard.New("degrade", config.Name, config.Store != nil, config.Options)
	if err != nil {
		return nil, fmt.Errorf("degrade: %w", err)
	}
	if config, err = config.withDefaults(); err != nil {
		return nil, fmt.Errorf("degrade: Config.%w", err)
	}
	l := &Ladder{
		base: base, config: config, start: clock.Now() - time.Hour, // so that no time is zero
		switchName: "degrade:" + base.Name, hit: []string{`"` + base.Name + `"; hit`},
	}
	l.storage, l.public = newStorage(config.MaxBytes), &Cache{ladder: l}
	a := &l.automatic
	a.enabled, a.climber.max, a.lastRead = len(config.Signals) > 0 || config.Source != nil, config.MaxAuto, l.now()-readInterval
	for _, signal := range config.Signals {
		a.gauges = append(a.gauges, &gauge{Signal: signal})
	}
	return l, nil
}

func (l *Ladder) now() time.Duration { return clock.Now() - l.start }

// SetShadow switches shadow mode.
func (l *Ladder) SetShadow(on bool) { l.base.SetShadow(on) }

// Stats describes a [Ladder].
type Stats struct {
	Name   string
	Shadow bool

	// Level is the current level, or in shadow mode the one that it would be.
	Level Level

	// Manual is true while a level set by hand is in force.
	Manual bool

	// Shared is true if the ladder has a Store, through which such a level reaches other replicas.
	Shared bool

	// The writes refused, and the stale responses served, since the ladder was made.
	Refused, ShadowRefused, Stale uint64

	// The responses kept, and their size.
	Entries, Bytes int
}

// Stats returns the ladder's current figures.
func (l *Ladder) Stats() Stats {
	stats := Stats{Name: l.base.Name, Shadow: l.base.Shadow(), Level: l.chosen(), Shared: l.config.Store != nil, Stale: l.stale.Load()}
	_, stats.Manual = l.manual()
	_, stats.Refused, stats.ShadowRefused = l.counts.Totals()
	stats.Entries, stats.Bytes = l.storage.size()
	return stats
}

// Level returns the level at which requests are served: the one set by hand, or else
// the Source's, or else the automatic one. In shadow mode it is [LevelNormal], and
// Stats.Level gives the one that it would be.
func (l *Ladder) Level() Level {
	if level := l.chosen(); !l.base.Shadow() {
		return level
	}
	return LevelNormal
}

// chosen returns the level whatever the mode, and reports a change.
func (l *Ladder) chosen() Level { return l.chosenAt(l.arrival(memo.View{})) }

// arrival returns the time at which a request came, or zero if the ladder has no use for that.
func (l *Ladder) arrival(known memo.View) time.Duration {
	if !l.automatic.enabled {
		return 0
	}
	return known.Arrived() - l.start
}

// chosenAt is chosen for a caller that has the time from arrival.
func (l *Ladder) chosenAt(now time.Duration) Level {
	level := LevelNormal
	if l.automatic.enabled {
		l.readAutomatic(now)
		level = Level(l.automatic.level.Load())
	}
	if l.config.Store != nil || l.local.Load() != nil {
		if manual, ok := l.manual(); ok {
			if i := slices.Index(levelNames, manual.Value); i >= 0 {
				level = Level(i)
			}
		}
	}
	if was := l.reported.Load(); was != uint32(level) && l.reported.CompareAndSwap(was, uint32(level)) {
		l.base.Emit(scupper.Event{Kind: scupper.EventStateChanged, From: Level(was).String(), To: level.String()})
	}
	return level
}
