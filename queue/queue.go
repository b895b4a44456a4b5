package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/scupper-go/scupper/internal/digest"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/queue/backend"
)

// Queue is a bounded queue of jobs. It is safe for concurrent use, and owns goroutines
// only during Run.
type Queue struct {
	base   *guard.Base
	config Config
	fair   backend.Fair // nil if the backend cannot tell tenants apart
	drain  drain
	outage *guard.Outage // outlasts a Run, so that the next can report its end
	added  chan struct{} // tells this process's workers not to wait for their next poll

	byAddress bool // there is no Config.Key
	spare     bool // there is no Config.MaxConcurrent, so a Run has spare places
}

// New returns a queue, or an error that names the bad field.
func New(config Config) (*Queue, error) {
	base, err := guard.New("queue", config.Name, false, config.Options)
	if err != nil {
		return nil, fmt.Errorf("queue: %w", err)
	}
	byAddress, spare := config.Key == nil, config.MaxConcurrent == 0
	if config, err = config.withDefaults(); err != nil {
		return nil, fmt.Errorf("queue: Config.%w", err)
	}
	fair, _ := config.Backend.(backend.Fair)
	return &Queue{
		base: base, config: config, fair: fair, outage: guard.NewOutage(base, nil, 0), added: make(chan struct{}, 1),
		byAddress: byAddress, spare: spare,
	}, nil
}

// Name returns the queue's name.
func (q *Queue) Name() string { return q.base.Name }

// Stats describes the queue, across every process that shares its backend.
func (q *Queue) Stats(ctx context.Context) (Stats, error) {
	stats, err := q.config.Backend.Stats(ctx)
	return stats, wrap(err)
}

// ErrNotFound means that there is no such job, or that it is someone else's.
var ErrNotFound = errors.New("queue: no such job")

// Status returns a job, without its payload, to the key that submitted it.
func (q *Queue) Status(ctx context.Context, key, id string) (Job, error) {
	if len(id) != idLength {
		return Job{}, ErrNotFound
	}
	job, err := q.config.Backend.Find(ctx, id)
	if err == nil && job.Owner != digest.Of(key) {
		return Job{}, ErrNotFound
	}
	return job, wrap(err)
}

// maxPage bounds what one call to the backend handles.
const maxPage = 100

// DeadLetters returns up to n dead letters, and at most 100, oldest first and after
// skipping some.
func (q *Queue) DeadLetters(ctx context.Context, skip, n int) ([]Job, error) {
	if n <= 0 {
		return nil, nil
	}
	jobs, err := q.config.Backend.Dead(ctx, max(skip, 0), min(n, maxPage))
	return jobs, wrap(err)
}

// Redrive queues dead letters again with all their attempts, as far as MaxDepth and
// MaxPerTenant allow, and returns how many.
func (q *Queue) Redrive(ctx context.Context, ids ...string) (int, error) {
	defer nudge(q.added)
	return inPages(ids, func(page []string) (int, error) {
		if q.fair == nil {
			return q.config.Backend.Redrive(ctx, page, q.config.MaxDepth)
		}
		return q.fair.RedriveFairly(ctx, page, q.config.MaxDepth, q.config.MaxPerTenant)
	})
}

// Purge deletes dead letters, and returns how many.
func (q *Queue) Purge(ctx context.Context, ids ...string) (int, error) {
	return inPages(ids, func(page []string) (int, error) { return q.config.Backend.Purge(ctx, page) })
}

func inPages(ids []string, do func([]string) (int, error)) (total int, err error) {
	for page := range slices.Chunk(ids, maxPage) {
		n, err := do(page)
		if total += n; err != nil {
			return total, wrap(err)
		}
	}
	return total, nil
}

// wrap marks a backend's error as this package's, and returns nil for nil.
func wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("queue: %w", err)
}

// nudge wakes whoever awaits signal, and never blocks.
func nudge(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
