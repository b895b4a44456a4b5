package store

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"
)

// leaseSweepInterval bounds how often every pool is searched for expired slots.
const leaseSweepInterval = time.Second

type leaseTable struct {
	mu        sync.Mutex
	pools     map[uint64]leasePool
	held, max int
	nextSweep time.Duration
}

// leasePool is when each holder's slot expires.
type leasePool map[string]time.Duration

// Hold implements [Leases]. It returns [ErrFull] if MaxKeys slots are held.
func (m *Memory) Hold(_ context.Context, lease Lease) (Occupancy, error) {
	if err := CheckLease(lease); err != nil {
		return Occupancy{}, err
	}
	id, t := m.id(lease.Name, lease.Key), &m.leases
	t.mu.Lock()
	defer t.mu.Unlock()
	now := m.now()
	if now >= t.nextSweep {
		t.nextSweep = now + leaseSweepInterval
		for other := range t.pools {
			t.expire(other, now)
		}
	}
	t.expire(id, now)
	pool := t.pools[id]
	if _, again := pool[lease.Holder]; !again {
		if len(pool) >= lease.Slots {
			return Occupancy{InUse: len(pool)}, nil
		}
		if t.held >= t.max {
			return Occupancy{}, fmt.Errorf("%w: %d leases are held", ErrFull, t.held)
		}
		if pool == nil {
			pool = leasePool{}
			t.pools[id] = pool
		}
		t.held++
	}
	pool[lease.Holder] = now + lease.TTL
	return Occupancy{Held: true, InUse: len(pool)}, nil
}

// Release implements [Leases].
func (m *Memory) Release(_ context.Context, lease Lease) error {
	if err := CheckLease(lease); err != nil {
		return err
	}
	id, t := m.id(lease.Name, lease.Key), &m.leases
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, held := t.pools[id][lease.Holder]; held {
		t.pools[id][lease.Holder] = 0
		t.expire(id, m.now())
	}
	return nil
}

// expire frees a pool's expired slots.
func (t *leaseTable) expire(id uint64, now time.Duration) {
	pool := t.pools[id]
	t.held -= len(pool)
	maps.DeleteFunc(pool, func(_ string, expires time.Duration) bool { return expires <= now })
	t.held += len(pool)
	if len(pool) == 0 {
		delete(t.pools, id)
	}
}
