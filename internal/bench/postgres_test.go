package bench

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/scupper-go/scupper/internal/postgrestest"
	. "github.com/scupper-go/scupper/internal/testkit"
)

// startPostgres starts PostgreSQL with one table, and returns its URL and a connection.
func startPostgres(t testing.TB) (string, *pgx.Conn) {
	t.Setenv("SCUPPER_REQUIRE_TOOLS", "1")
	url := postgrestest.URL(postgrestest.Start(t).Addr)
	conn := Must(pgx.Connect(t.Context(), url))
	Must(conn.Exec(t.Context(), "create table products as select 1 as id"))
	return url, conn
}
