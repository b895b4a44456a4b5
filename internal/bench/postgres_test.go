package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/jackc/pgx/v5"

	. "github.com/scupper-go/scupper/internal/testkit"
)

// startPostgres starts Debian's PostgreSQL with one table, and returns its URL and a
// connection.
func startPostgres(t testing.TB) (string, *pgx.Conn) {
	found := Must(filepath.Glob("/usr/lib/postgresql/*/bin/initdb"))
	if len(found) == 0 {
		t.Fatal("this needs PostgreSQL: apt-get install postgresql")
	}
	dir := Must(os.MkdirTemp("", "postgres")) // not TempDir, which only its owner may enter
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	Equal(t, "error", os.Chmod(dir, 0o777), nil)
	run := func(program string, args ...string) {
		args = append([]string{filepath.Join(filepath.Dir(found[0]), program), "-D", filepath.Join(dir, "data")}, args...)
		if os.Getuid() == 0 { // which it refuses to run as
			args = append([]string{"runuser", "-u", "nobody", "--"}, args...)
		}
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", program, err, out)
		}
	}
	port := strconv.Itoa(FreePort(t))
	run("initdb", "--no-sync", "-A", "trust", "-U", "shop")
	run("pg_ctl", "start", "-l", filepath.Join(dir, "log"), "-o", "-h 127.0.0.1 -k "+dir+" -p "+port)
	t.Cleanup(func() { run("pg_ctl", "stop", "-m", "immediate") })

	url := fmt.Sprintf("postgres://shop@127.0.0.1:%s/postgres?sslmode=disable", port)
	conn := Must(pgx.Connect(t.Context(), url))
	Must(conn.Exec(t.Context(), "create table products as select 1 as id"))
	return url, conn
}
