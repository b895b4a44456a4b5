package testkit

import (
	"net"
	"os"
	"sync/atomic"
	"testing"
)

// These ports are below the range that systems give to sockets that ask for any port.
const firstPort, ports = 20000, 12000

var portsTried atomic.Int64

// FreePort returns a loopback port that nothing listens on, and that no other test
// takes until this one ends, even in another process.
func FreePort(t testing.TB) int {
	t.Helper()
	for range ports {
		offset := (int64(os.Getpid())*101 + portsTried.Add(1)) % ports // processes start far apart
		if port := firstPort + int(offset); reserve(t, port) {
			return port
		}
	}
	t.Fatal("no loopback port is free")
	return 0
}

// reserve holds the UDP port of the same number as a lock, which leaves the TCP port free.
func reserve(t testing.TB, port int) bool {
	loopback := net.IPv4(127, 0, 0, 1)
	lock, err := net.ListenUDP("udp", &net.UDPAddr{IP: loopback, Port: port})
	if err != nil {
		return false
	}
	t.Cleanup(func() { _ = lock.Close() })
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: loopback, Port: port})
	return err == nil && listener.Close() == nil
}
