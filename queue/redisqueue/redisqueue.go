package redisqueue

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/redispipe"
	"github.com/scupper-go/scupper/queue/backend"
)

// Config configures a [Backend]. Only Name is required.
type Config struct {
	// Name identifies the queue in Redis.
	Name string

	// Prefix begins every key. Empty means "scupper". It may not contain braces.
	Prefix string

	// Timeout bounds each operation. Zero means 2 seconds, which allows for a disk. A
	// process that is short of CPU when it runs out extends it, up to five times.
	Timeout time.Duration
}

// formatVersion is part of every key. Change it only with the stored formats.
const formatVersion = "2"

// Backend is one queue in Redis. It is safe for concurrent use.
type Backend struct {
	pipe *redispipe.Pipe
	keys []string
}

var (
	_ backend.Backend = (*Backend)(nil)
	_ backend.Fair    = (*Backend)(nil)
)

// New returns a backend that uses client. It does not wait for Redis. Call Close when
// done, before closing client.
func New(client redis.UniversalClient, config Config) (*Backend, error) {
	if err := guard.CheckName(config.Name); err != nil {
		return nil, fmt.Errorf("redisqueue: Config.Name: %w", err)
	}
	if client == nil {
		return nil, errors.New("redisqueue: client is nil")
	}
	if _, ring := client.(*redis.Ring); ring {
		return nil, errors.New("redisqueue: client is a Ring, which strands accepted jobs when it moves a queue to another shard")
	}
	timeout := cmp.Or(config.Timeout, 2*time.Second)
	prefix, err := redispipe.KeyPrefix(config.Prefix, formatVersion)
	if err = cmp.Or(err, redispipe.CheckTimeout(timeout)); err != nil {
		return nil, fmt.Errorf("redisqueue: %w", err)
	}
	// A full server refuses new jobs, but is no outage: it can still drain.
	b := &Backend{pipe: redispipe.New(client, timeout, prefix, "OOM", callAgain)}
	// The scripts name the queue's other keys after these two, and so in the same slot.
	formerPrefix, _ := redispipe.KeyPrefix(config.Prefix, "1") // checked above
	jobs := "q:{" + config.Name + "}:jobs"
	b.keys = []string{prefix + jobs, formerPrefix + jobs}
	return b, nil
}

// Close stops the backend's goroutines. It does not close the client.
func (b *Backend) Close() error {
	b.pipe.Close()
	return nil
}
