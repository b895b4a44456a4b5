package overload

import (
	"math"
	"time"
)

const (
	// The table has 16,384 entries in 256 KiB.
	clientSets, clientWays = 4096, 4

	// clientMemory is long enough to tell one request a second from two.
	clientMemory = 10 * time.Second

	// newcomerAge is how long a key is charged for all new keys together, which
	// makes rotating keys worse than keeping one.
	newcomerAge    = time.Second
	newcomerMemory = 200 * time.Millisecond

	// A key first seen in an overload, or in the time that it took to show, counts as
	// asking at least strangerRate until it is strangerAge old. So a flood spread over
	// many light keys still ranks behind those who were there before it.
	strangerRate = 4
	strangerAge  = 10 * time.Minute
	troubleLead  = 500 * time.Millisecond

	// clientTick is the unit of an entry's times. They wrap after 51 days, which
	// only differences survive and only differences are used.
	clientTick = 1 << 20 * time.Nanosecond
)

// clients estimates how often each key asks, served or not, in fixed memory.
type clients struct {
	sets [clientSets][clientWays]client

	newcomers    float64 // their arrivals, decaying with newcomerMemory
	lastNewcomer time.Duration
}

type client struct {
	tag         uint32
	count       float32 // arrivals, decaying with clientMemory
	first, last uint32
}

// arrive counts a request, and returns the client's requests a second.
// troubleBegan is the start of the latest overload.
func (t *clients) arrive(id uint64, now, troubleBegan time.Duration) float64 {
	tick := uint32(now / clientTick)
	c := t.find(id, tick)
	c.count, c.last = c.countAt(tick)+1, tick

	age := time.Duration(tick-c.first) * clientTick
	if age >= newcomerAge {
		// The count of a young key has not had time to build up.
		rate := float64(c.count) / (clientMemory.Seconds() * (1 - decayed(1, age, clientMemory)))
		if age < strangerAge && now-age > troubleBegan-troubleLead {
			return max(rate, strangerRate)
		}
		return rate
	}
	t.newcomers, t.lastNewcomer = decayed(t.newcomers, now-t.lastNewcomer, newcomerMemory)+1, now
	return max(t.newcomers/newcomerMemory.Seconds(), float64(c.count))
}

// find returns the key's entry. A new key replaces the one with the lowest count.
func (t *clients) find(id uint64, tick uint32) *client {
	set, tag := &t.sets[id%clientSets], uint32(id>>32)|1
	for i := range set {
		if set[i].tag == tag {
			return &set[i]
		}
	}
	victim, least := &set[0], set[0].countAt(tick)
	for i := 1; i < len(set); i++ {
		if count := set[i].countAt(tick); count < least {
			victim, least = &set[i], count
		}
	}
	*victim = client{tag: tag, first: tick, last: tick}
	return victim
}

func (c *client) countAt(tick uint32) float32 {
	return float32(decayed(float64(c.count), time.Duration(tick-c.last)*clientTick, clientMemory))
}

// heaviness puts a rate in one of 256 classes, two to each doubling. Clients in
// one class are served in order of arrival.
func heaviness(rate float64) uint8 {
	const lightest = 0.1 // requests a second
	return uint8(min(2*math.Log2(max(rate/lightest, 1)), math.MaxUint8))
}
