package overload

import (
	"math"
	"time"
)

const (
	// A ledger has 16,384 entries in 192 KiB.
	ledgerSets, ledgerWays = 4096, 4

	// demandMemory is long enough to tell one request a second from two.
	demandMemory = 4 * time.Second

	// costLife is how long a client is held to what its requests last cost.
	costLife = time.Minute

	// ledgerTick is the unit of an entry's time. It wraps after 51 days, and only differences are used.
	ledgerTick = 1 << 20 * time.Nanosecond
)

// ledger keeps a number for each client, in fixed memory.
type ledger [ledgerSets][ledgerWays]entry

type entry struct {
	tag, tick uint32
	value     float32
}

func (e *entry) age(now time.Duration) time.Duration {
	return time.Duration(uint32(now/ledgerTick)-e.tick) * ledgerTick
}

func (e *entry) faded(now time.Duration) float64 {
	return decayed(float64(e.value), e.age(now), demandMemory)
}

// find returns a client's entry, or else the one that it should replace: that of least worth.
func (l *ledger) find(id uint64, worth func(*entry) float64) (e *entry, found bool) {
	set, least := &l[id%ledgerSets], math.Inf(1)
	for i := range set {
		if set[i].tag == tagOf(id) {
			return &set[i], true
		}
	}
	for i := range set {
		if w := worth(&set[i]); w < least {
			e, least = &set[i], w
		}
	}
	return e, false
}

func tagOf(id uint64) uint32 { return uint32(id>>32) | 1 }

// add adds to a client's sum, which fades with demandMemory, and returns it.
func (l *ledger) add(id uint64, now time.Duration, value float64) float64 {
	e, found := l.find(id, func(e *entry) float64 { return e.faded(now) })
	if found {
		value += e.faded(now)
	}
	*e = entry{tagOf(id), uint32(now / ledgerTick), float32(value)}
	return value
}

// scale returns what was set for a client within costLife, and then multiplies it.
func (l *ledger) scale(id uint64, now time.Duration, factor float64) (value float64, known bool) {
	e, found := l.find(id, func(*entry) float64 { return 0 })
	if !found || e.age(now) >= costLife {
		return 0, false
	}
	value = float64(e.value)
	e.value = float32(value * factor)
	return value, true
}

func (l *ledger) set(id uint64, now time.Duration, value float64) {
	e, _ := l.find(id, func(e *entry) float64 { return -float64(e.age(now)) })
	*e = entry{tagOf(id), uint32(now / ledgerTick), float32(value)}
}
