// Package clock is the monotonic clock that guards share, so that one's reading is of use to another.
package clock

import "time"

var epoch = time.Now()

// Now returns a reading, for half the cost of [time.Now]. Only the difference between two readings has
// a meaning: in a synctest bubble they are negative.
func Now() time.Duration { return time.Since(epoch) }
