// Package evict keeps a map within a bound.
package evict

// rivals is enough that an entry among the most valuable half goes one time in 256.
const rivals = 8

// Cheapest deletes the entry with the lowest worth among a few taken at random, and
// returns its value.
func Cheapest[K comparable, V any](m map[K]V, worth func(V) float64) V {
	var victim K
	seen, least := 0, 0.0
	for key, value := range m {
		if w := worth(value); seen == 0 || w < least {
			victim, least = key, w
		}
		if seen++; seen == rivals {
			break
		}
	}
	defer delete(m, victim)
	return m[victim]
}
