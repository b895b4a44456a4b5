package bench

import (
	"context"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/scupper-go/scupper/adapter/sqladapter"
	. "github.com/scupper-go/scupper/internal/testkit"
)

// BenchmarkSQLGuard times the guards alone, and then around queries and transactions on PostgreSQL.
func BenchmarkSQLGuard(b *testing.B) {
	url, _ := startPostgres(b)
	ctx, pool := b.Context(), Must(pgxpool.New(b.Context(), url+"&pool_max_conns=20"))
	defer pool.Close()
	database := Must(sqladapter.New(sqladapter.Config{PoolSize: 20}))
	run := func(name string, call func() error) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := call(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}

	run("empty/scupper", func() error { return database.Read(ctx, func(context.Context) error { return nil }) })
	for _, n := range []int{1, 10_000} {
		query := func(ctx context.Context) error {
			rows, _ := pool.Query(ctx, "select generate_series(1, $1::int)", n) // the rows report the error too
			_, err := pgx.CollectRows(rows, pgx.RowTo[int])
			return err
		}
		run(fmt.Sprintf("rows=%d/bare", n), func() error { return query(ctx) })
		run(fmt.Sprintf("rows=%d/scupper", n), func() error { return database.Read(ctx, query) })
	}
	work := func(ctx context.Context, tx pgx.Tx) error {
		_, err := tx.Exec(ctx, "select id from products")
		return err
	}
	run("transaction/bare", func() error { return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error { return work(ctx, tx) }) })
	run("transaction/scupper", func() error { return sqladapter.PgxTx(ctx, database, pool.BeginTx, pgx.TxOptions{}, work) })
}
