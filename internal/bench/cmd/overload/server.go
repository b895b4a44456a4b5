package main

import (
	"bufio"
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

// start runs the server as a process, and returns its address.
func (s server) start() (addr string, stop func(), err error) {
	self, err := os.Executable()
	if err != nil {
		return "", nil, err
	}
	cores := "0"
	if s.twoCores {
		cores = "0,1"
	}
	process := exec.Command("taskset", "-c", cores, self, "-serve", s.workload, "-guard", s.guard, "-spins", strconv.Itoa(s.spinsPerMS))
	process.Stderr = os.Stderr
	if _, err := process.StdinPipe(); err != nil { // the server ends when this closes
		return "", nil, err
	}
	out, err := process.StdoutPipe()
	if err != nil {
		return "", nil, err
	}
	if err := process.Start(); err != nil {
		return "", nil, err
	}
	stop = func() {
		_ = process.Process.Kill()
		_ = process.Wait()
	}
	if addr, err = bufio.NewReader(out).ReadString('\n'); err != nil {
		stop()
	}
	return strings.TrimSpace(addr), stop, err
}

func (s server) serve() error {
	handler, err := newWorkload(s.workload, cpu(s.spinsPerMS))
	if err != nil {
		return err
	}
	if handler, err = guarded(s.guard, handler); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
	fmt.Println(listener.Addr())
	web := &http.Server{Handler: handler, Protocols: new(http.Protocols)}
	web.Protocols.SetHTTP1(true)
	web.Protocols.SetUnencryptedHTTP2(true)
	return web.Serve(listener)
}
