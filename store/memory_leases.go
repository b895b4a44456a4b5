package store

import (
	"context"
	"fmt"
	"maps"
	"math"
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
	if err := lease.Check(); err != nil {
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
	first := t.expire(id, now)
	pool := t.pools[id]
	if _, again := pool[lease.Holder]; !again {
		if len(pool) >= lease.Slots {
			return Occupancy{InUse: len(pool), NextExpiry: first - now}, nil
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
	return Occupancy{Held: true, InUse: len(pool), NextExpiry: t.expire(id, now) - now}, nil
}

// Renew implements [Leases].
func (m *Memory) Renew(_ context.Context, lease Lease) (bool, error) {
	if err := lease.Check(); err != nil {
		return false, err
	}
	t := &m.leases
	t.mu.Lock()
	defer t.mu.Unlock()
	now, pool := m.now(), t.pools[m.id(lease.Name, lease.Key)]
	if pool[lease.Holder] <= now {
		return false, nil
	}
	pool[lease.Holder] = now + lease.TTL
	return true, nil
}

// Release implements [Leases].
func (m *Memory) Release(_ context.Context, lease Lease) error {
	if err := lease.Check(); err != nil {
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

// expire frees a pool's expired slots, and returns when the next one expires.
func (t *leaseTable) expire(id uint64, now time.Duration) time.Duration {
	pool, first := t.pools[id], time.Duration(math.MaxInt64)
	t.held -= len(pool)
	maps.DeleteFunc(pool, func(_ string, expires time.Duration) bool {
		if expires > now {
			first = min(first, expires)
		}
		return expires <= now
	})
	t.held += len(pool)
	if len(pool) == 0 {
		delete(t.pools, id)
	}
	return first
}
