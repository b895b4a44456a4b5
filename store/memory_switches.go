package store

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"
)

type switchTable struct {
	mu      sync.Mutex // orders writers
	version uint64
	current atomic.Pointer[Snapshot]
}

// Put implements [Switches]. It returns [ErrFull] if [MaxSwitches] others are set.
func (m *Memory) Put(_ context.Context, name, value string, ttl time.Duration) (Switch, error) {
	if err := CheckSwitch(name, value, ttl); err != nil {
		return Switch{}, err
	}
	t := &m.switches
	t.mu.Lock()
	defer t.mu.Unlock()
	next := Snapshot(maps.Collect(m.Snapshot().All()))
	t.version++
	next[name] = Switch{Value: value, Version: t.version, Expires: time.Now().Add(ttl)}
	if len(next) > MaxSwitches {
		return Switch{}, fmt.Errorf("%w: %d switches are set", ErrFull, MaxSwitches)
	}
	t.current.Store(&next)
	return next[name], nil
}

// Snapshot implements [Switches].
func (m *Memory) Snapshot() Snapshot {
	if current := m.switches.current.Load(); current != nil {
		return *current
	}
	return nil
}
