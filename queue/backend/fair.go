package backend

import (
	"context"
	"time"
)

// Fair is a [Backend] that keeps tenants apart. A queue finds the interface by itself, and
// without it treats all jobs as one tenant's. Its other methods promise more too:
//
//   - A job keeps its Tenant, and a repeat with another Fingerprint gets [BoundToken].
//   - At MaxDepth or MaxDead, a tenant that holds less than the bound divided by the number of
//     holders, itself included, is still admitted. That ends at twice MaxDepth jobs, or at
//     twice MaxDead plus MaxDepth dead letters.
//   - MaxAge applies to the tenant's own next job, and to the longest wait for a turn.
//   - MaxDone passes over tenants that hold less than half an equal share of it.
type Fair interface {
	// TakeFairly is Take with tenants served in turn. A job that loses its lease is killed
	// only if its LastError is already [WorkerLost], since another job may be to blame.
	TakeFairly(ctx context.Context, request Request) ([]Job, error)

	// RedriveFairly is Redrive, but leaves those whose tenant has maxPerTenant jobs waiting or running.
	RedriveFairly(ctx context.Context, ids []string, maxDepth, maxPerTenant int) (int, error)
}

// Request asks for jobs to start. N, Lease and Attempts are as for Take.
type Request struct {
	N        int
	Lease    time.Duration
	Attempts int

	// Limits names tenants that get only the places that no other tenant can use, in this
	// order. Being named counts as having had a turn.
	Limits []Limit
}

// Limit is the most jobs of one tenant to start.
type Limit struct {
	Tenant string
	N      int
}
