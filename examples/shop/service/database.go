package service

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

// The pool, and how long each query holds one of its connections.
const (
	poolSize     = 10
	lookupTime   = 2 * time.Millisecond
	orderTime    = 5 * time.Millisecond
	fullScanTime = 40 * time.Millisecond // so 250 searches a second fill the pool
)

// database stands in for a SQL server. The data is in memory, but queries take
// time and queue for a connection as they would in database/sql.
type database struct {
	pool     chan struct{}
	down     atomic.Bool
	external func(context.Context, time.Duration) error // takes over its queries, unless nil
}

var errDatabaseDown = errors.New("the database is down")

func newDatabase(query func(context.Context, time.Duration) error) *database {
	return &database{pool: make(chan struct{}, poolSize), external: query}
}

func (db *database) query(ctx context.Context, takes time.Duration) error {
	if db.external != nil {
		return db.external(ctx, takes)
	}
	return db.transaction(ctx, func() { time.Sleep(takes) })
}

// transaction holds a connection while work runs.
func (db *database) transaction(ctx context.Context, work func()) error {
	if db.down.Load() {
		return errDatabaseDown
	}
	select {
	case db.pool <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { <-db.pool }()
	work()
	return nil
}
