// Package queue absorbs a burst of work and feeds it to workers at a pace that they
// can take. It is load control, not a job framework: there is no cron and there are
// no workflows.
//
// A [Queue] refuses work that it has no room for, and never drops work that it has
// accepted: each job runs at least once, and ends done or as a dead letter. Tenants
// take turns, and one that floods, fails or hangs is the one that waits. A queue's
// [Backend] is [NewMemory] for one process, or package redisqueue; package backend
// is for writing another.
package queue
