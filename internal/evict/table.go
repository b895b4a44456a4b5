package evict

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// Table is a bounded map that is safe for concurrent use. Its first key, which is
// often the only one, is found without a lock.
type Table[V any] struct {
	Max   int
	Worth func(*V) float64 // as for [Cheapest]; it is called with the table locked

	first  atomic.Pointer[row[V]]
	mu     sync.RWMutex
	values map[string]*V
}

type row[V any] struct {
	key   string
	value *V
}

// Get returns the key's value, or nil.
func (t *Table[V]) Get(key string) *V {
	t.mu.RLock()
	value := t.values[key]
	t.mu.RUnlock()
	return value
}

// GetOr returns the key's value, or else what add returns. add gets a copy of the key,
// which may be part of a much longer text.
func (t *Table[V]) GetOr(key string, add func(key string) *V) *V {
	if first := t.first.Load(); first != nil && first.key == key {
		return first.value
	}
	if value := t.Get(key); value != nil {
		return value
	}
	return add(strings.Clone(key))
}

// Add gives the key a value, unless it has one. It returns the key's value, and the
// one that made room for it or nil.
func (t *Table[V]) Add(key string, value *V) (kept, evicted *V) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if kept = t.values[key]; kept != nil {
		return kept, nil
	}
	if t.values == nil {
		t.values = map[string]*V{}
	}
	if len(t.values) >= t.Max {
		evicted = Cheapest(t.values, t.Worth)
	}
	t.values[key] = value
	if first := t.first.Load(); first == nil || first.value == evicted {
		t.first.Store(&row[V]{key, value})
	}
	return value, evicted
}

// Values returns all the values, in no order.
func (t *Table[V]) Values() []*V {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.Collect(maps.Values(t.values))
}
