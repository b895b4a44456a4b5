package degrade

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/store"
)

// readInterval is how often Signals and Source are read.
const readInterval = time.Second

// automatic is the level that the ladder has if nobody sets one.
type automatic struct {
	enabled  bool
	gauges   []*gauge
	level    atomic.Uint32
	requests atomic.Int64
	nextRead atomic.Int64

	reading  sync.Mutex // nobody waits for it
	lastRead time.Duration
	climber  climber
}

func (l *Ladder) countRequest() {
	if l.automatic.enabled {
		l.automatic.requests.Add(1)
	}
}

func (l *Ladder) readAutomatic(now time.Duration) {
	a := &l.automatic
	if int64(now) < a.nextRead.Load() || !a.reading.TryLock() {
		return
	}
	defer a.reading.Unlock()
	if now < a.lastRead+readInterval {
		return
	}
	a.nextRead.Store(int64(now + readInterval))
	bad, lasted := false, false
	for _, g := range a.gauges {
		if now-a.lastRead > calmHold { // what it saw before a lull is out of date
			g.all.Store(0)
			g.hits.Store(0)
			clear(g.readings[:])
			g.badSince = 0
		}
		isBad, hasLasted := g.read(now, a.climber.changed)
		bad, lasted = bad || isBad, lasted || hasLasted
	}
	a.climber.step(now, now-a.lastRead, a.requests.Swap(0), bad, lasted)
	a.lastRead = now
	level := a.climber.level
	if l.config.Source != nil {
		if given, ok := l.config.Source(); ok && given <= LevelReadOnly {
			level = given
		}
	}
	a.level.Store(uint32(level))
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
func (l *Ladder) chosen() Level {
	level := LevelNormal
	if l.automatic.enabled {
		l.readAutomatic(l.now())
		level = Level(l.automatic.level.Load())
	}
	if manual, ok := l.manual(); ok {
		if i := slices.Index(levelNames, manual.Value); i >= 0 {
			level = Level(i)
		}
	}
	if was := l.reported.Load(); was != uint32(level) && l.reported.CompareAndSwap(was, uint32(level)) {
		l.base.Emit(scupper.Event{Kind: scupper.EventStateChanged, From: Level(was).String(), To: level.String()})
	}
	return level
}

// manual returns the level set by hand, if there is one.
func (l *Ladder) manual() (store.Switch, bool) {
	var shared store.Snapshot
	if l.config.Store != nil {
		shared = l.config.Store.Snapshot()
	}
	if local := l.local.Load(); local != nil {
		if local.Version >= shared[l.switchName].Version && time.Until(local.Expires) > 0 {
			return *local, local.Value != ""
		}
		l.local.CompareAndSwap(local, nil) // or it would return when the shared one expires
	}
	if len(shared) == 0 {
		return store.Switch{}, false
	}
	return shared.Get(l.switchName)
}

// SetLevel sets the level by hand, until [Ladder.ClearLevel] or for a year. With a
// Store it reaches every replica within a second. If the store fails, the level is
// set in this process alone until it is next set anywhere, and the error says so.
func (l *Ladder) SetLevel(ctx context.Context, level Level) error {
	return l.SetLevelFor(ctx, level, store.MaxTTL)
}

// SetLevelFor is [Ladder.SetLevel] for a time.
func (l *Ladder) SetLevelFor(ctx context.Context, level Level, d time.Duration) error {
	if level > LevelReadOnly {
		return fmt.Errorf("degrade: %v is not a level", level)
	}
	if d <= 0 || d > store.MaxTTL {
		return fmt.Errorf("degrade: the duration is %v, must be above zero and at most 366 days", d)
	}
	return l.put(ctx, level.String(), d)
}

// ClearLevel undoes [Ladder.SetLevel], so that the level is automatic again.
func (l *Ladder) ClearLevel(ctx context.Context) error { return l.put(ctx, "", store.MaxTTL) }

func (l *Ladder) put(ctx context.Context, value string, d time.Duration) (err error) {
	defer l.chosen() // reports the change
	local := &store.Switch{Value: value, Expires: time.Now().Add(d)}
	if l.config.Store != nil {
		local.Version = l.config.Store.Snapshot()[l.switchName].Version
		if _, err = l.config.Store.Put(ctx, l.switchName, value, d); err == nil {
			local = nil
		} else {
			err = fmt.Errorf("degrade: the level is set in this process only: %w", err)
		}
	}
	l.local.Store(local)
	return err
}
