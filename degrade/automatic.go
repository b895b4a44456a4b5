package degrade

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/scupper-go/scupper/internal/record"
	"github.com/scupper-go/scupper/internal/stripe"
)

// readInterval is how often Signals and Source are read.
const readInterval = time.Second

// automatic is the level that the ladder has if nobody sets one.
type automatic struct {
	enabled  bool
	gauges   []*gauge
	level    atomic.Uint32
	nextRead atomic.Int64

	reading  sync.Mutex // nobody waits for it
	lastRead time.Duration
	climber  climber

	_        [64]byte // keeps the counter off the cache line that every request reads
	requests stripe.Counter
}

func (l *Ladder) countRequest(rec *record.Record) {
	if l.automatic.enabled {
		l.automatic.requests.At(rec.Stripe()).Add(1)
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
			g.reset()
		}
		isBad, hasLasted := g.read(now, a.climber.changed)
		bad, lasted = bad || isBad, lasted || hasLasted
	}
	a.climber.step(now, now-a.lastRead, a.requests.Take(), bad, lasted)
	a.lastRead = now
	level := a.climber.level
	if l.config.Source != nil {
		if given, ok := l.config.Source(); ok && given <= LevelReadOnly {
			level = given
		}
	}
	a.level.Store(uint32(level))
}
