package metrics

import (
	"maps"
	"strings"
	"sync"
	"sync/atomic"
)

const (
	// maxSeries caps the label sets of one metric. Later ones count as "other".
	maxSeries = 2000

	maxLabelLen = 200

	other = "other"
)

// series resolves each label set once, and then finds it without a lock.
type series[K comparable, V any] struct {
	resolve  func(K) V
	overflow func(K) K // replaces the labels that are not from a fixed set

	mu    sync.Mutex
	known atomic.Pointer[map[K]V]

	// first repeats the earliest, which are mostly the busiest: comparing so few costs
	// less than hashing one.
	first [6]atomic.Pointer[resolved[K, V]]
}

type resolved[K comparable, V any] struct {
	key   K
	value V
}

func (s *series[K, V]) get(key K) V {
	for i := range s.first {
		if r := s.first[i].Load(); r != nil && r.key == key {
			return r.value
		}
	}
	if known := s.known.Load(); known != nil {
		if value, ok := (*known)[key]; ok {
			return value
		}
		if len(*known) >= maxSeries {
			if value, ok := (*known)[s.overflow(key)]; ok {
				return value
			}
		}
	}
	return s.add(key)
}

func (s *series[K, V]) add(key K) V {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := map[K]V{}
	if known := s.known.Load(); known != nil {
		next = maps.Clone(*known)
	}
	if _, ok := next[key]; !ok && len(next) >= maxSeries {
		key = s.overflow(key)
	}
	if _, ok := next[key]; !ok {
		next[key] = s.resolve(key)
		if s.known.Store(&next); len(next) <= len(s.first) {
			s.first[len(next)-1].Store(&resolved[K, V]{key, next[key]})
		}
	}
	return next[key]
}

// label makes text safe as a label value; client_golang panics on invalid UTF-8.
func label(text string) string {
	return strings.ToValidUTF8(text[:min(len(text), maxLabelLen)], "\uFFFD")
}
