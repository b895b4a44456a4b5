// Package redistest starts real Redis servers for tests, on free loopback ports,
// and stops them when the test ends.
package redistest

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/scupper-go/scupper/internal/testkit"
)

func init() { logging.Disable() } // go-redis logs every dial to a server that a test has killed

// Server is one redis-server process.
type Server struct {
	Addr  string        // direct and without TLS, whatever the link
	Admin *redis.Client // for the test's own commands
	Link  Link

	listeners []string
	linkAddr  string
	tls       *tls.Config

	t    testing.TB
	args []string
	log  string

	mu      sync.Mutex // a timer may thaw the server as its test ends
	process *exec.Cmd
}

// binary finds the server, which SCUPPER_REDIS_SERVER may name. Without one the
// test is skipped, or fails if SCUPPER_REQUIRE_REDIS is set.
func binary(t testing.TB) string {
	path, err := exec.LookPath(cmp.Or(os.Getenv("SCUPPER_REDIS_SERVER"), "redis-server"))
	if err != nil && os.Getenv("SCUPPER_REQUIRE_REDIS") != "" {
		t.Fatalf("this test needs redis-server: %v", err)
	} else if err != nil {
		t.Skip("redis-server is not installed; `make test` installs it")
	}
	return path
}

// Start starts a server that saves nothing, with any further lines of config.
func Start(t testing.TB, config ...string) *Server {
	t.Helper()
	return DefaultLink(t).Start(t, config...)
}

// Start is like the function [Start], but clients reach the server over l.
func (l Link) Start(t testing.TB, config ...string) *Server {
	t.Helper()
	return l.start(t, nil, append([]string{`save ""`, "repl-diskless-sync-delay 0"}, config...))
}

func (l Link) start(t testing.TB, flags, config []string) *Server {
	t.Helper()
	program, dir, port := binary(t), t.TempDir(), testkit.FreePort(t)
	s := &Server{Addr: loopback(port), Link: l, linkAddr: loopback(port), t: t, log: filepath.Join(dir, "log")}
	if l.TLS {
		tlsPort := testkit.FreePort(t)
		lines, client := serveTLS(t, dir, tlsPort)
		config, s.tls, s.linkAddr = append(config, lines), client, loopback(tlsPort)
	}
	s.listeners = slices.Compact([]string{s.Addr, s.linkAddr})
	if l.Delay > 0 {
		s.linkAddr = delayingProxy(t, s.linkAddr, l.Delay)
	}
	for _, addr := range s.listeners {
		servers.Store(addr, s)
		t.Cleanup(func() { servers.CompareAndDelete(addr, s) })
	}
	file := filepath.Join(dir, "redis.conf")
	text := fmt.Sprintf("bind 127.0.0.1\nport %d\ndir %q\nlogfile %q\n%s\n", port, dir, s.log, strings.Join(config, "\n"))
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	s.args = append([]string{program, file}, flags...)
	s.Admin = s.ClientWith(&redis.Options{Addr: s.Addr})
	t.Cleanup(s.Kill)
	s.Restart()
	return s
}

func loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

// Options returns the least that a client needs to reach the server over its link.
func (s *Server) Options() *redis.Options { return &redis.Options{Addr: s.linkAddr, TLSConfig: s.tls} }

// Client returns a new client with default options, which uses the server's link.
func (s *Server) Client() *redis.Client { return s.ClientWith(s.Options()) }

// ClientWith returns a new client that is closed when the test ends.
func (s *Server) ClientWith(options *redis.Options) *redis.Client {
	client := redis.NewClient(options)
	s.t.Cleanup(func() { _ = client.Close() })
	return client
}

// Restart kills the server if it runs, starts it, and waits until it listens.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	s.process = exec.Command(s.args[0], s.args[1:]...)
	if err := s.process.Start(); err != nil {
		s.t.Fatal(err)
	}
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		err := s.listens()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			log, _ := os.ReadFile(s.log)
			s.t.Fatalf("redis-server did not start: %v\n%s", err, log)
		}
	}
}

func (s *Server) listens() error {
	for _, addr := range s.listeners {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			return err
		}
		_ = conn.Close()
	}
	return nil
}

// Kill ends the server at once.
func (s *Server) Kill() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.process != nil {
		_ = s.process.Process.Kill()
		_ = s.process.Wait()
		s.process = nil
	}
}

// Freeze makes the server hang: connections are accepted but never answered.
func (s *Server) Freeze() { s.signal("-STOP") }

// Thaw undoes Freeze.
func (s *Server) Thaw() { s.signal("-CONT") }

func (s *Server) signal(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.process == nil {
		return
	}
	if err := exec.Command("sh", "-c", "kill "+name+" "+strconv.Itoa(s.process.Process.Pid)).Run(); err != nil {
		s.t.Fatal(err)
	}
}

// Do runs a command, and fails the test if it fails.
func (s *Server) Do(args ...any) *redis.Cmd {
	s.t.Helper()
	cmd := s.Admin.Do(context.Background(), args...)
	if cmd.Err() != nil {
		s.t.Fatalf("%v: %v", args, cmd.Err())
	}
	return cmd
}

// Info returns the text of an INFO section, or "" if the server does not answer.
func (s *Server) Info(section string) string {
	return s.Admin.Info(context.Background(), section).Val()
}

// Stat returns the number that follows a prefix in an INFO section, or 0.
func (s *Server) Stat(section, prefix string) (n int) {
	_, rest, _ := strings.Cut(s.Info(section), prefix)
	_, _ = fmt.Sscanf(rest, "%d", &n)
	return n
}

// Calls returns how often the server has run a command, scripts' calls included.
func (s *Server) Calls(command string) int {
	return s.Stat("commandstats", "cmdstat_"+command+":calls=")
}

func (s *Server) port() string { return s.Addr[strings.LastIndexByte(s.Addr, ':')+1:] }
