package ratelimit

// SetMaxLocalMarks makes the memory of known places small enough for a test to fill.
func (g *Logins) SetMaxLocalMarks(n int) { g.places.maxLocal = n }
