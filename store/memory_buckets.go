package store

import (
	"context"
	"math/bits"
	"sync"
	"time"
	"weak"

	"github.com/scupper-go/scupper/internal/gcra"
)

const (
	// maxShards lets a set of shards fit one word.
	maxShards = 64

	// minShardKeys keeps shards large enough to fill evenly, so that eviction
	// starts within a few percent of the cap.
	minShardKeys = 8192

	// sweepInterval is how often memory is taken back from idle keys.
	sweepInterval = time.Minute
)

// shard is a part of the buckets under one lock.
type shard struct {
	mu       sync.Mutex
	paid     uint64
	sweepDue bool
	table
	_ [56]byte // keeps neighbouring locks out of one cache line
}

func newShards(maxKeys int) []shard {
	count := 1
	for count < maxShards && maxKeys/(count*2) >= minShardKeys {
		count *= 2
	}
	shards := make([]shard, count)
	for i := range shards {
		shards[i].table = newTable(maxKeys / count)
	}
	return shards
}

// shardOf uses an id's high bits; a table uses the low ones.
func (m *Memory) shardOf(id uint64) int { return int(id>>58) & (len(m.shards) - 1) }

// Charge implements [Buckets].
func (m *Memory) Charge(_ context.Context, charges []Charge, results []Result) (bool, error) {
	if len(charges) != 1 || len(results) == 0 {
		return m.chargeAll(charges, results)
	}
	var b bill
	if err := m.prepare(&b, &charges[0]); err != nil {
		return false, err
	}
	b.shard.mu.Lock()
	now := m.now()
	ok := b.assess(now)
	m.settle(&b, now, ok)
	b.count(ok)
	b.shard.mu.Unlock()
	b.Report((*gcra.Result)(&results[0]), b.debt, ok)
	return ok, nil
}

func (m *Memory) chargeAll(charges []Charge, results []Result) (bool, error) {
	if err := CheckCharges(charges, results); err != nil {
		return false, err
	}
	var usual [4]bill
	bills := append(usual[:0], make([]bill, len(charges))...)
	var involved uint64
	for i := range bills {
		if err := m.prepare(&bills[i], &charges[i]); err != nil {
			return false, err
		}
		involved |= 1 << m.shardOf(bills[i].id)
	}

	for rest := involved; rest != 0; rest &= rest - 1 { // in order, against deadlock
		m.shards[bits.TrailingZeros64(rest)].mu.Lock()
	}
	now, ok := m.now(), true
	for i := range bills {
		ok = bills[i].assess(now) && ok
	}
	for i := range bills {
		bills[i].entry = bills[i].shard.find(bills[i].id) // an insertion may have moved it
		m.settle(&bills[i], now, ok)
	}
	if len(bills) > 0 {
		bills[0].count(ok)
	}
	for rest := involved; rest != 0; rest &= rest - 1 {
		m.shards[bits.TrailingZeros64(rest)].mu.Unlock()
	}

	for i := range bills {
		bills[i].Report((*gcra.Result)(&results[i]), bills[i].debt, ok)
	}
	return ok, nil
}

// bill is one charge on its way through the store.
type bill struct {
	gcra.Terms
	id    uint64
	shard *shard
	entry *entry  // nil if the bucket is not kept
	debt  float64 // before the charge
	waits bool    // the charge has a MaxWait
}

func (m *Memory) prepare(b *bill, c *Charge) error {
	b.id, b.waits = m.id(c.Name, c.Key), c.MaxWait > 0
	b.shard = &m.shards[m.shardOf(b.id)]
	return b.Set((*gcra.Charge)(c))
}

// assess finds the bucket's debt and reports whether it can pay.
func (b *bill) assess(now time.Duration) bool {
	if b.entry = b.shard.find(b.id); b.entry != nil {
		b.debt = b.entry.debt(now)
		if b.entry.span != float32(b.Span) {
			// The old span was rounded; err towards the client.
			b.debt = b.Rescale(b.debt, float64(b.entry.span)*(1+0x1p-23))
		}
	}
	return b.Fits(b.debt)
}

func (b *bill) count(paid bool) {
	if paid && b.Price > 0 && !b.waits {
		b.shard.paid++
	}
}

// settle writes the bucket back. A refusal writes too, so that after a change of
// limit the debt drains at the new rate.
func (m *Memory) settle(b *bill, now time.Duration, pay bool) {
	debt := b.debt
	if pay {
		debt = b.Pay(debt)
	}
	if b.Price == 0 || b.entry == nil && debt == 0 {
		return
	}
	if b.entry == nil {
		b.entry = b.shard.insert(b.id, debt/b.Span, now)
		m.planSweep(m.shardOf(b.id))
	}
	b.entry.set(debt, b.Span, now)
}

// planSweep makes sure that a shard which has grown will be swept. The timer
// does not keep the store alive. The shard must be locked.
func (m *Memory) planSweep(index int) {
	s := &m.shards[index]
	if s.sweepDue || len(s.slots) <= minSlots {
		return
	}
	s.sweepDue = true
	store := weak.Make(m)
	time.AfterFunc(sweepInterval, func() {
		if m := store.Value(); m != nil {
			m.sweep(index)
		}
	})
}

func (m *Memory) sweep(index int) {
	s := &m.shards[index]
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shrink(m.now())
	s.sweepDue = false
	m.planSweep(index)
}
