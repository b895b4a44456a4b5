//go:build !unix

package listener

import "time"

// processCPU is not known here, so only a backlog of goroutines shows that the CPU is saturated.
func processCPU() time.Duration { return 0 }

// peerGone cannot tell here.
func (c *conn) peerGone() bool { return false }
