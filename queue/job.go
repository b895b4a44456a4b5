package queue

import "github.com/scupper-go/scupper/queue/backend"

type (
	// Job is one piece of work.
	Job = backend.Job

	// State is where a job is in its life.
	State = backend.State

	// Stats describes a queue.
	Stats = backend.Stats

	// Backend keeps one queue's jobs.
	Backend = backend.Backend
)

// The states.
const (
	StateWaiting = backend.StateWaiting // for a worker, or to be retried
	StateRunning = backend.StateRunning
	StateDone    = backend.StateDone
	StateDead    = backend.StateDead
)

// NewMemory returns an empty backend for one process. Its jobs are lost when that ends.
func NewMemory() Backend { return backend.NewMemory() }
