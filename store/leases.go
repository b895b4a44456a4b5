package store

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Leases keeps pools of slots that expire, so a crashed holder frees its own.
type Leases interface {
	// Hold takes a slot if fewer than Slots are held. Holding again renews the
	// holder's slot, to TTL from now, and does not take another.
	Hold(ctx context.Context, lease Lease) (Occupancy, error)

	// Release frees the holder's slot, if it has one.
	Release(ctx context.Context, lease Lease) error
}

// Lease is one holder's claim on a slot in a pool.
type Lease struct {
	// Name and Key identify the pool, as they do a bucket in a [Charge].
	Name, Key string

	// Holder tells this claim from every other in the fleet.
	Holder string

	// Slots is the size of the pool.
	Slots int

	// TTL is how long the slot is held unless renewed, up to [MaxTTL].
	TTL time.Duration
}

// Occupancy describes a pool after a call to Hold.
type Occupancy struct {
	Held  bool // the holder has a slot
	InUse int  // slots held, the holder's included
}

// MaxTTL is the longest life of a lease or a switch.
const MaxTTL = 366 * 24 * time.Hour

// CheckLease reports a lease that no store accepts. It is for backends.
func CheckLease(l Lease) error {
	switch {
	case l.Holder == "":
		return errors.New("store: Lease.Holder is empty")
	case l.Slots < 1:
		return fmt.Errorf("store: Lease.Slots is %d, must be at least 1", l.Slots)
	case l.TTL <= 0 || l.TTL > MaxTTL:
		return fmt.Errorf("store: Lease.TTL is %v, must be above zero and at most 366 days", l.TTL)
	}
	return nil
}
