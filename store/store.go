package store

// Store is everything that a backend provides. Each guard asks only for the part
// that it uses.
//
// Every method is safe for concurrent use and is one atomic operation on the
// store's own clock. "Over the limit" is a result; an error means that the store
// failed or the arguments were bad.
type Store interface {
	Buckets
	Leases
	Switches
}

// Fleet is a store that knows how many processes share it. A guard uses the
// count to take only its share of a limit while the store is failing.
type Fleet interface {
	// Replicas returns how many processes were last seen in the named group, at
	// least 1, without blocking. The first call joins this process to the group.
	Replicas(group string) int
}
