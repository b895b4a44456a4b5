package databases

import (
	"context"
	"database/sql"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/scupper-go/scupper/adapter/sqladapter"
	. "github.com/scupper-go/scupper/internal/testkit"
)

const poolSize = 6

// execFunc runs a statement in a transaction.
type execFunc = func(statement string) error

// pool is what the tests need of either driver. Only exec and transact are guarded.
type pool struct {
	scan     func(ctx context.Context, query string, into any) error
	eachRow  func(ctx context.Context, query string, visit func()) error
	exec     func(ctx context.Context, g *sqladapter.Guard, statement string) error
	transact func(ctx context.Context, g *sqladapter.Guard, work func(context.Context, execFunc) error) error
	inUse    func() int
}

var drivers = map[string]func(t *testing.T, url string) pool{"sql": openSQL, "pgx": openPgx}

func openSQL(t *testing.T, url string) pool {
	db := Must(sql.Open("pgx", url))
	db.SetMaxOpenConns(poolSize)
	t.Cleanup(func() { _ = db.Close() })
	return pool{
		scan: func(ctx context.Context, query string, into any) error {
			return db.QueryRowContext(ctx, query).Scan(into)
		},
		eachRow: func(ctx context.Context, query string, visit func()) error {
			rows, err := db.QueryContext(ctx, query)
			if err != nil {
				return err
			}
			defer rows.Close()
			for rows.Next() {
				visit()
			}
			return rows.Err()
		},
		exec: func(ctx context.Context, g *sqladapter.Guard, statement string) error {
			_, err := sqladapter.Exec(ctx, g, db.ExecContext, statement)
			return err
		},
		transact: func(ctx context.Context, g *sqladapter.Guard, work func(context.Context, execFunc) error) error {
			return sqladapter.Tx(ctx, g, db.BeginTx, &sql.TxOptions{Isolation: sql.LevelSerializable}, func(ctx context.Context, tx *sql.Tx) error {
				return work(ctx, func(statement string) error { _, err := tx.ExecContext(ctx, statement); return err })
			})
		},
		inUse: func() int { return db.Stats().InUse },
	}
}

func openPgx(t *testing.T, url string) pool {
	db := Must(pgxpool.New(t.Context(), fmt.Sprint(url, "&pool_max_conns=", poolSize)))
	t.Cleanup(db.Close)
	return pool{
		scan: func(ctx context.Context, query string, into any) error { return db.QueryRow(ctx, query).Scan(into) },
		eachRow: func(ctx context.Context, query string, visit func()) error {
			rows, _ := db.Query(ctx, query) // the rows report the error too
			_, err := pgx.ForEachRow(rows, []any{nil}, func() error { visit(); return nil })
			return err
		},
		exec: func(ctx context.Context, g *sqladapter.Guard, statement string) error {
			_, err := sqladapter.Exec(ctx, g, db.Exec, statement)
			return err
		},
		transact: func(ctx context.Context, g *sqladapter.Guard, work func(context.Context, execFunc) error) error {
			return sqladapter.PgxTx(ctx, g, db.BeginTx, pgx.TxOptions{IsoLevel: pgx.Serializable}, func(ctx context.Context, tx pgx.Tx) error {
				return work(ctx, func(statement string) error { _, err := tx.Exec(ctx, statement); return err })
			})
		},
		inUse: func() int { return int(db.Stat().AcquiredConns()) },
	}
}
