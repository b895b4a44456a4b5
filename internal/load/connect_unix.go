//go:build unix

package load

import (
	"net/netip"
	"syscall"
)

// connectEarly is a Dialer's Control. On loopback a connection is made as soon as it is
// asked for, so the Dialer then finds it ready and need not wait for the poller. A busy
// runtime polls so seldom that the load would fall behind its schedule.
func connectEarly(_, address string, conn syscall.RawConn) error {
	to, err := netip.ParseAddrPort(address)
	if err != nil || !to.Addr().Is4() {
		return err
	}
	return conn.Control(func(fd uintptr) {
		_ = syscall.Connect(int(fd), &syscall.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())}) // the Dialer reports the result
	})
}
