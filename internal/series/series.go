// Package series finds the state that an observer keeps for a set of labels, without a lock.
package series

import (
	"iter"
	"maps"
	"sync"
	"sync/atomic"
)

// Max caps the keys of one table. Later ones share the values of a few.
const Max = 2000

// Table makes each key's value once. It is safe for concurrent use.
type Table[K comparable, V any] struct {
	Make     func(K) V
	Overflow func(K) K // replaces the parts of a key that are not from a fixed set

	mu    sync.Mutex
	known atomic.Pointer[map[K]V]

	// first repeats the earliest, which are mostly the busiest: comparing so few costs
	// less than hashing one.
	first [6]atomic.Pointer[row[K, V]]
}

type row[K comparable, V any] struct {
	key   K
	value V
}

// Get returns the key's value.
func (t *Table[K, V]) Get(key K) V {
	for i := range t.first {
		if r := t.first[i].Load(); r != nil && r.key == key {
			return r.value
		}
	}
	if known := t.known.Load(); known != nil {
		if value, ok := (*known)[key]; ok {
			return value
		}
		if len(*known) >= Max {
			if value, ok := (*known)[t.Overflow(key)]; ok {
				return value
			}
		}
	}
	return t.add(key)
}

func (t *Table[K, V]) add(key K) V {
	t.mu.Lock()
	defer t.mu.Unlock()
	next := map[K]V{}
	if known := t.known.Load(); known != nil {
		next = maps.Clone(*known)
	}
	if _, ok := next[key]; !ok && len(next) >= Max {
		key = t.Overflow(key)
	}
	if _, ok := next[key]; !ok {
		next[key] = t.Make(key)
		t.known.Store(&next)
		if len(next) <= len(t.first) {
			t.first[len(next)-1].Store(&row[K, V]{key, next[key]})
		}
	}
	return next[key]
}

// All yields the keys and their values, in no order.
func (t *Table[K, V]) All() iter.Seq2[K, V] {
	if known := t.known.Load(); known != nil {
		return maps.All(*known)
	}
	return maps.All(map[K]V{})
}
