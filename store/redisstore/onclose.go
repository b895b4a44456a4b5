package redisstore

import (
	"context"
	"errors"
	"sync"
	"time"
)

// flushTime is the longest that Close waits for guards to finish with the store.
const flushTime = 5 * time.Second

// flushes are the functions that run before the store closes.
type flushes struct {
	mu  sync.Mutex
	all []func(context.Context) error
}

// OnClose has Close call flush while the store still works. A rate limiter uses it to send its
// last refunds.
func (s *Store) OnClose(flush func(context.Context) error) {
	s.flushes.mu.Lock()
	defer s.flushes.mu.Unlock()
	s.flushes.all = append(s.flushes.all, flush)
}

// run calls each function that has not been called yet.
func (f *flushes) run() (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), flushTime)
	defer cancel()
	for _, flush := range f.all {
		err = errors.Join(err, flush(ctx))
	}
	f.all = nil
	return err
}
