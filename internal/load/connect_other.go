//go:build !unix

package load

import "syscall"

func connectEarly(string, string, syscall.RawConn) error { return nil }
