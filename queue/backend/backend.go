package backend

import (
	"context"
	"time"
)

// Backend keeps one queue's jobs. Every method is safe for concurrent use and is one
// atomic operation on the backend's own clock. Package queuetest checks the contract.
type Backend interface {
	// Add stores a job, unless it repeats one or a bound is reached.
	Add(ctx context.Context, s Submission) (Admission, error)

	// Take starts up to n jobs, each tenant's oldest first, and counts an attempt for each.
	// First it requeues any not extended for lease, or kills those that have had attempts.
	Take(ctx context.Context, n int, lease time.Duration, attempts int) ([]Job, error)

	// Extend renews the leases of running jobs, and returns the IDs of those that
	// are no longer this delivery's.
	Extend(ctx context.Context, jobs []Job) (lost []string, err error)

	// Finish ends an attempt, unless the job is no longer this delivery's.
	Finish(ctx context.Context, e Ending) error

	// Find returns a job without its payload. Its ID is empty if there is none.
	Find(ctx context.Context, id string) (Job, error)

	// Dead returns up to n dead letters, oldest first, after skipping some.
	Dead(ctx context.Context, skip, n int) ([]Job, error)

	// Redrive queues dead letters again with no attempts, while the depth is under
	// maxDepth, and Purge deletes them. Both return how many.
	Redrive(ctx context.Context, ids []string, maxDepth int) (int, error)
	Purge(ctx context.Context, ids []string) (int, error)

	// Stats describes the queue.
	Stats(ctx context.Context) (Stats, error)
}

// Job is one piece of work.
type Job struct {
	ID       string
	Payload  []byte
	State    State
	Attempts int // so far, this one included
	Created  time.Time

	// LastError is the text of the last failure.
	LastError string

	// Owner is the hash of the submitter's key.
	Owner string

	// Tenant is the hash of the key of whom the job is for. Only a [Fair] backend need keep it.
	Tenant string

	// Delivery tells this run of the job from every other.
	Delivery int
}

// State is where a job is in its life.
type State string

// The states.
const (
	StateWaiting State = "waiting" // for a worker, or to be retried
	StateRunning State = "running"
	StateDone    State = "done"
	StateDead    State = "dead"
)

// WorkerLost is the LastError of a job whose lease ran out.
const WorkerLost = "the worker stopped, or lost touch with the queue"

// Submission is a job to add, and the bounds to check. Its texts are IDs and hashes.
type Submission struct {
	ID, Owner string
	Payload   []byte

	Tenant string // whose share and MaxPerTenant it counts against; empty for nobody's
	Token  string // the same for repeats of a submission; empty for none

	// Fingerprint is the hash of the payload, if there is a Token.
	Fingerprint string

	// FormerToken, if not empty, is the Token of a first job that was stored with no Fingerprint.
	FormerToken string

	MaxDepth, MaxPerTenant, MaxDead int
	MaxAge                          time.Duration
}

// Admission is the answer to a Submission.
type Admission struct {
	ID      string // of the job stored or repeated; empty if refused
	Refused Bound

	Depth    int           // with this job, if it was stored
	Oldest   time.Duration // the wait that was over MaxAge, if that refused the job
	Finished uint64        // jobs that have ever ended, done or dead
}

// Bound is a reason to refuse a job.
type Bound uint8

// The bounds, in the order checked.
const (
	BoundPerTenant Bound = iota + 1 // the tenant has MaxPerTenant jobs waiting or running
	BoundDepth                      // the queue has MaxDepth jobs waiting or running
	BoundAge                        // the next job to run has waited longer than MaxAge
	BoundDead                       // there are MaxDead dead letters

	// BoundToken takes the place of a repeat whose Fingerprint is not the first job's.
	BoundToken
)

// Ending is how an attempt ended.
type Ending struct {
	ID       string
	Delivery int

	// State is StateDone, StateDead, or StateWaiting to run again after Delay.
	State State
	Delay time.Duration
	Error string // empty keeps the last
	Free  bool   // the attempt is not counted

	// A job that is done is remembered for Retention, among at most MaxDone.
	Retention time.Duration
	MaxDone   int
}

// Stats describes a queue.
type Stats struct {
	Depth   int // jobs waiting or running
	Running int
	Dead    int

	// Oldest is the longest that a waiting job has been ready to run.
	Oldest time.Duration
}
