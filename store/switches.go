package store

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"
)

// Switches keeps small settings that every replica should see.
type Switches interface {
	// Put sets a switch for ttl, up to [MaxTTL]. An empty value clears it.
	Put(ctx context.Context, name, value string, ttl time.Duration) (Switch, error)

	// Snapshot returns the switches as this process last saw them, its own Puts
	// included. It never blocks, so it may be called for every request.
	Snapshot() Snapshot
}

// The limits on switches.
const (
	MaxSwitches     = 1024
	MaxSwitchLength = 1024 // bytes, of a name and of a value
)

// ErrFull means that a store has no room for another switch, block or lease.
var ErrFull = errors.New("store: full")

// Switch is one setting.
type Switch struct {
	Value   string
	Version uint64    // higher than that of the value it replaced
	Expires time.Time // on this process's clock
}

func (s Switch) live() bool { return s.Value != "" && time.Until(s.Expires) > 0 }

// Snapshot is the switches by name. It is shared, so must not be changed, and it
// may hold switches that are cleared or expired: read it through its methods.
type Snapshot map[string]Switch

// Get returns the named switch if it is set.
func (s Snapshot) Get(name string) (Switch, bool) {
	if found := s[name]; found.live() {
		return found, true
	}
	return Switch{}, false
}

// All yields the switches that are set, in no order.
func (s Snapshot) All() iter.Seq2[string, Switch] {
	return func(yield func(string, Switch) bool) {
		for name, found := range s {
			if found.live() && !yield(name, found) {
				return
			}
		}
	}
}

// CheckSwitch reports a call to Put that no store accepts. It is for backends.
func CheckSwitch(name, value string, ttl time.Duration) error {
	switch {
	case name == "" || len(name) > MaxSwitchLength:
		return fmt.Errorf("store: a switch's name has %d bytes, must have 1 to %d", len(name), MaxSwitchLength)
	case len(value) > MaxSwitchLength:
		return fmt.Errorf("store: a switch's value has %d bytes, must have at most %d", len(value), MaxSwitchLength)
	case ttl <= 0 || ttl > MaxTTL:
		return fmt.Errorf("store: a switch's ttl is %v, must be above zero and at most 366 days", ttl)
	}
	return nil
}
