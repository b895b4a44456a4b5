package store

import (
	"context"
	"fmt"
	"time"
)

// Rosters keeps sets of hashes that every replica adds to and follows. A shedder keeps its
// regulars in one. It is not a part of [Store], but both of our stores have it.
type Rosters interface {
	// Enrol puts up to [RosterPage] members on a roster for ttl, up to [MaxTTL]. A roster must
	// always be given the same ttl. Past [MaxRoster] members, those enrolled longest ago leave.
	Enrol(ctx context.Context, roster string, members []uint64, ttl time.Duration) error

	// Enrolled returns up to [RosterPage] members, in the order of their latest enrolment, and
	// the cursor from which to go on. The first call passes a cursor of zero.
	Enrolled(ctx context.Context, roster string, cursor int64) (members []uint64, next int64, err error)
}

// The limits on a roster: its members, and those in one call.
const (
	MaxRoster  = 1 << 16
	RosterPage = 512
)

// CheckEnrolment reports a call to Enrol that no store accepts. It is for backends.
func CheckEnrolment(members []uint64, ttl time.Duration) error {
	switch {
	case len(members) > RosterPage:
		return fmt.Errorf("store: %d members are to be enrolled, must be at most %d", len(members), RosterPage)
	case ttl <= 0 || ttl > MaxTTL:
		return fmt.Errorf("store: a roster's ttl is %v, must be above zero and at most 366 days", ttl)
	}
	return nil
}
