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

// entryOf returns a client's entry, or nil.
func (l *ledger) entryOf(id uint64) *entry {
	if e, found := l.find(id, func(*entry) float64 { return 0 }); found {
		return e
	}
	return nil
}

// sum returns what has been added for a client.
func (l *ledger) sum(id uint64, now time.Duration) float64 {
	if e := l.entryOf(id); e != nil {
		return e.faded(now)
	}
	return 0
}

// get returns what was set for a client that has been seen within costLife.
func (l *ledger) get(id uint64, now time.Duration) (value float64, known bool) {
	if e := l.entryOf(id); e != nil && e.age(now) < costLife {
		return float64(e.value), true
	}
	return 0, false
}

// fade lessens what was set for a client by the time since its last request, but keeps at least a share of it.
func (l *ledger) fade(id uint64, now time.Duration, share float64) {
	if e := l.entryOf(id); e != nil && e.age(now) < costLife {
		e.value, e.tick = float32(max(e.faded(now), share*float64(e.value))), uint32(now/ledgerTick)
	}
}

func (l *ledger) set(id uint64, now time.Duration, value float64) {
	e, _ := l.find(id, func(e *entry) float64 { return -float64(e.age(now)) })
	*e = entry{tagOf(id), uint32(now / ledgerTick), float32(value)}
}
