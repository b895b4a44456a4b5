package sqladapter

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/scupper-go/scupper/internal/backoff"
	"github.com/scupper-go/scupper/internal/guard"
)

// ErrCommitUnknown is in the error of a transaction whose commit got no clear answer. The
// transaction may have been committed, so it is not run again, even by a retrier around the call.
var ErrCommitUnknown = errors.New("sqladapter: the outcome of the commit is unknown")

// Tx runs work in a transaction of database/sql. Begin is a pool's BeginTx, and is given options.
//
// Tx commits if work returns nil, and rolls back if it returns an error or panics. After a
// serialization failure, a deadlock or a connection lost before the commit, it runs the whole
// transaction again, so work must have no other effect. A nested [Exec], [Guard.Write] or
// transaction is such an effect, and turns those retries off.
func Tx[Options any, T interface {
	Commit() error
	Rollback() error
}](ctx context.Context, g *Guard, begin func(context.Context, Options) (T, error), options Options, work func(context.Context, T) error) error {
	return g.transact(ctx, func(ctx context.Context) error {
		tx, err := begin(ctx, options)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }() // it does nothing after a commit
		return commitUnless(ctx, work(ctx, tx), tx.Commit)
	})
}

// PgxTx is [Tx] for pgx, whose transactions end with a context.
func PgxTx[Options any, T interface {
	Commit(context.Context) error
	Rollback(context.Context) error
}](ctx context.Context, g *Guard, begin func(context.Context, Options) (T, error), options Options, work func(context.Context, T) error) error {
	return g.transact(ctx, func(ctx context.Context) error {
		tx, err := begin(ctx, options)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback(ctx) }() // if it fails, pgx closes the connection, which rolls back too
		return commitUnless(ctx, work(ctx, tx), func() error { return tx.Commit(ctx) })
	})
}

func (g *Guard) transact(ctx context.Context, transaction func(context.Context) error) error {
	noteWrite(ctx)
	err := g.run(ctx, func(err error) bool { return transient(err) && !errors.Is(err, ErrCommitUnknown) }, transaction)
	if errors.Is(err, ErrCommitUnknown) {
		return backoff.Permanent(err) // only now, since the guard's own breaker must count it
	}
	return err
}

// commitUnless commits, unless the transaction's work failed or its context has ended.
func commitUnless(ctx context.Context, failure error, commit func() error) error {
	switch {
	case failure != nil:
		return failure
	case ctx.Err() != nil:
		return ctx.Err()
	}
	err := commit()
	if err == nil || commitRefused(err) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrCommitUnknown, err)
}

// commitRefused reports whether a commit that failed with err surely did nothing.
func commitRefused(err error) bool {
	const pgxRolledBack = "commit unexpectedly resulted in rollback"
	return guard.AnswerIn(err) != guard.NoAnswer || errors.Is(err, sql.ErrTxDone) || err.Error() == pgxRolledBack
}
