package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
)

// server is a workload behind a guard.
type server struct {
	workload, guard string
	spinsPerMS      int
	twoCores        bool
}

// process is a server that is running.
type process struct {
	addr    string
	command *exec.Cmd
	tempDir string
}

// start runs the server as a process.
func (s server) start() (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cores := "0"
	if s.twoCores {
		cores = "0,1"
	}
	command := exec.Command("taskset", "-c", cores, self, "-serve", s.workload, "-guard", s.guard, "-spins", strconv.Itoa(s.spinsPerMS))
	command.Stderr = os.Stderr
	if _, err := command.StdinPipe(); err != nil { // the server ends when this closes
		return nil, err
	}
	out, err := command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	p := &process{command: command}
	if p.tempDir, err = os.MkdirTemp("", "overload"); err != nil {
		return nil, err
	}
	command.Env = append(os.Environ(), "TMPDIR="+p.tempDir)
	if err := command.Start(); err != nil {
		return nil, errors.Join(err, os.Remove(p.tempDir))
	}
	line, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		p.stop()
		return nil, fmt.Errorf("the server did not start: %w", err)
	}
	p.addr = strings.TrimSpace(line)
	return p, nil
}

// stop ends the process, and returns the most memory that it held, in bytes.
func (p *process) stop() (peak float64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.command.Process.Pid))
	_, kibibytes, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(kibibytes, &peak)
	_ = p.command.Process.Kill()
	_ = p.command.Wait()
	_ = os.RemoveAll(p.tempDir)
	return peak * 1024
}

func (s server) serve() error {
	if s.workload == tlsWorkload {
		return s.serveTLS()
	}
	handler, err := newWorkload(s.workload, cpu(s.spinsPerMS))
	if err != nil {
		return err
	}
	if handler, err = guarded(s.guard, handler); err != nil {
		return err
	}
	listener, err := announce()
	if err != nil {
		return err
	}
	web := &http.Server{Handler: handler, Protocols: new(http.Protocols)}
	if s.workload == "transfers" { // or the kernel would take a whole download at once
		web.ConnState = func(conn net.Conn, state http.ConnState) {
			if state == http.StateNew {
				_ = conn.(*net.TCPConn).SetWriteBuffer(16 << 10)
			}
		}
	}
	web.Protocols.SetHTTP1(true)
	web.Protocols.SetUnencryptedHTTP2(true)
	return web.Serve(listener)
}

// announce listens, tells the parent process where, and exits when the parent does.
func announce() (net.Listener, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
	fmt.Println(listener.Addr())
	return listener, nil
}
