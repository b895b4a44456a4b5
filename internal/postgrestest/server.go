// Package postgrestest runs a real PostgreSQL for tests.
package postgrestest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/scupper-go/scupper/internal/testkit"
)

// Server is a PostgreSQL on loopback, which lasts until its test ends.
type Server struct {
	Addr string

	t             testing.TB
	programs, dir string
	port          int
	running       bool
}

// Start starts Debian's PostgreSQL, or else the one on PATH. With neither the test is skipped, or
// fails if SCUPPER_REQUIRE_TOOLS is set.
func Start(t testing.TB) *Server {
	t.Helper()
	s := &Server{t: t, programs: findPrograms(t), port: testkit.FreePort(t)}
	s.Addr = fmt.Sprint("127.0.0.1:", s.port)
	s.dir = testkit.Must(os.MkdirTemp("", "postgres")) // not TempDir, which only its owner may enter
	t.Cleanup(func() { _ = os.RemoveAll(s.dir) })
	testkit.Equal(t, "error", os.Chmod(s.dir, 0o777), nil)
	s.run("initdb", "--no-sync", "-A", "trust", "-U", "shop")
	t.Cleanup(s.Stop)
	s.Resume()
	return s
}

func findPrograms(t testing.TB) string {
	for _, name := range append(testkit.Must(filepath.Glob("/usr/lib/postgresql/*/bin/initdb")), "initdb") {
		if path, err := exec.LookPath(name); err == nil {
			return filepath.Dir(path)
		}
	}
	if os.Getenv("SCUPPER_REQUIRE_TOOLS") != "" {
		t.Fatal("this test needs PostgreSQL")
	}
	t.Skip("PostgreSQL is not installed")
	return ""
}

// URL returns the URL of the database at addr, which is a server's or a proxy's.
func URL(addr string) string { return "postgres://shop@" + addr + "/postgres?sslmode=disable" }

// Stop ends the server as a crash would.
func (s *Server) Stop() {
	if s.running {
		s.running = false
		s.run("pg_ctl", "stop", "-m", "immediate")
	}
}

// Resume starts a server that is stopped.
func (s *Server) Resume() {
	s.run("pg_ctl", "start", "-l", filepath.Join(s.dir, "log"), "-o", fmt.Sprintf("-h 127.0.0.1 -k %s -p %d -F", s.dir, s.port))
	s.running = true
}

func (s *Server) run(program string, args ...string) {
	args = append([]string{filepath.Join(s.programs, program), "-D", filepath.Join(s.dir, "data")}, args...)
	if os.Getuid() == 0 { // PostgreSQL refuses to run as root.
		args = append([]string{"runuser", "-u", "nobody", "--"}, args...)
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = s.dir
	if out, err := cmd.CombinedOutput(); err != nil {
		s.t.Fatalf("%s: %v\n%s", program, err, out)
	}
}
