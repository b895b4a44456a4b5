package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/digest"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/redispipe"
	"github.com/scupper-go/scupper/store"
)

// formatVersion is part of every key. Change it only with the stored formats.
const formatVersion = "1"

// Store is a [store.Store] on Redis. It is safe for concurrent use.
type Store struct {
	config Config
	base   *guard.Base // for events
	prefix string
	pipe   *redispipe.Pipe
	start  time.Time

	refusals *refusals
	mirror   mirror
	blocks   blockMirror
	evictor  *evictor
	fleet    fleet

	stop    context.CancelFunc
	stopped chan struct{}
	flushes flushes
}

var (
	_ store.Store   = (*Store)(nil)
	_ store.Fleet   = (*Store)(nil)
	_ store.Rosters = (*Store)(nil)
	_ store.Blocks  = (*Store)(nil)
)

// New returns a store that uses client. It does not wait for Redis, so a service
// can start while Redis is down. Call Close when done, before closing client.
func New(client redis.UniversalClient, config Config) (*Store, error) {
	return newStore(client, config, time.Now())
}

// newStore is New for a store whose own clock counts from start.
func newStore(client redis.UniversalClient, config Config, start time.Time) (*Store, error) {
	if client == nil {
		return nil, errors.New("redisstore: client is nil")
	}
	if config.MaxKeys < 0 {
		return nil, fmt.Errorf("redisstore: Config.MaxKeys is %d, must not be negative", config.MaxKeys)
	}
	config.Timeout = cmp.Or(config.Timeout, 100*time.Millisecond)
	prefix, err := redispipe.KeyPrefix(config.Prefix, formatVersion)
	if err = cmp.Or(err, redispipe.CheckTimeout(config.Timeout)); err != nil {
		return nil, fmt.Errorf("redisstore: %w", err)
	}
	base, err := guard.New("redis", config.Name, false, scupper.Options{Observer: config.Observer})
	if err != nil {
		return nil, fmt.Errorf("redisstore: %w", err)
	}
	s := &Store{
		base:     base,
		config:   config,
		prefix:   prefix,
		start:    start,
		refusals: newRefusals(),
		fleet:    newFleet(),
		stopped:  make(chan struct{}),
	}
	s.pipe = redispipe.New(client, config.Timeout, s.prefix)
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	s.evictor = &evictor{client: client, store: s, open: ctx}
	go s.maintain(ctx)
	return s, nil
}

// Close lets rate limiters send their last refunds, and stops the store's background
// work. It does not close the client. Operations fail from then on.
func (s *Store) Close() error {
	err := s.flushes.run()
	s.stop()
	<-s.stopped
	return err
}

// The kinds of key.
const (
	bucketKey = "b:"
	leaseKey  = "l:"
	fleetKey  = "r:"
	rosterKey = "m:"
)

var nameEscaper = strings.NewReplacer("%", "%25", "{", "%7B", "}", "%7D")

// key returns the Redis key of a bucket or pool. The client's key appears only
// hashed, and is the hash tag: one client's keys share a cluster slot.
func (s *Store) key(kind, name, key string) string {
	if strings.ContainsAny(name, "%{}") {
		name = nameEscaper.Replace(name)
	}
	var usual [128]byte
	b := append(append(append(usual[:0], s.prefix...), kind...), name...)
	b = digest.Append(append(b, ":{"...), key)
	return string(append(b, '}'))
}

// run calls a script on one key, for a caller.
func (s *Store) run(ctx context.Context, script *redispipe.Script, key string, args ...any) (*redis.Cmd, error) {
	began := s.now()
	reply, err := s.pipe.Run(ctx, script, []string{key}, args...)
	return reply, s.finish(ctx, began, err)
}

// finish reports an operation that went to Redis, and returns its error.
func (s *Store) finish(ctx context.Context, began time.Duration, err error) error {
	if err != nil {
		if gone := ctx.Err(); gone != nil {
			return gone // says nothing about Redis
		}
		err = fmt.Errorf("redisstore: %w", err)
	}
	if s.base.Observed() {
		s.base.Emit(scupper.Event{Kind: scupper.EventStoreCall, Duration: s.now() - began, Err: err})
	}
	return err
}

func (s *Store) now() time.Duration { return time.Since(s.start) }
