package scupper

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// Priority says how much a request is worth when not all can be served. Higher
// is worth more, and the zero value is [PriorityNormal].
type Priority int8

// The priorities, least valuable first.
const (
	PriorityBackground Priority = iota - 2
	PriorityLow
	PriorityNormal
	PriorityHigh
	PriorityCritical
)

var priorityNames = []string{"background", "low", "normal", "high", "critical"}

// String returns the priority's name, such as "normal". A value outside the range counts
// as the nearer end.
func (p Priority) String() string {
	return priorityNames[min(max(p, PriorityBackground), PriorityCritical)-PriorityBackground]
}

// MarshalText returns the priority's name.
func (p Priority) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reads a priority's name in any letter case.
func (p *Priority) UnmarshalText(text []byte) error {
	rank := slices.Index(priorityNames, strings.ToLower(strings.TrimSpace(string(text))))
	if rank < 0 {
		return fmt.Errorf("scupper: priority %.40q is not one of %s", text, strings.Join(priorityNames, ", "))
	}
	*p = PriorityBackground + Priority(rank)
	return nil
}

type priorityKey struct{}

// WithPriority gives a priority to the work done under the returned context.
func WithPriority(ctx context.Context, p Priority) context.Context {
	return context.WithValue(ctx, priorityKey{}, p)
}

// PriorityFrom returns the priority set by [WithPriority], or [PriorityNormal].
func PriorityFrom(ctx context.Context) Priority {
	p, _ := ctx.Value(priorityKey{}).(Priority)
	return p
}
