// Package backoff spaces out repeated attempts.
package backoff

import (
	"math"
	"math/rand/v2"
	"time"
)

// Doubled returns base doubled n times, but at most limit.
func Doubled(base, limit time.Duration, n int) time.Duration {
	if d := math.Ldexp(float64(base), n); d < float64(limit) {
		return time.Duration(d)
	}
	return limit
}

// Jittered returns a random wait of up to Doubled(base, limit, n). Spreading waits
// over the whole range keeps callers that failed together from returning together.
func Jittered(base, limit time.Duration, n int) time.Duration {
	return 1 + rand.N(Doubled(base, limit, n))
}
