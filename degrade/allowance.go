package degrade

import "sync/atomic"

// allowance bounds the bytes of the responses that are being copied. A client that reads slowly holds
// its copies for long, so none may have more than three times what is left for the others.
type allowance struct {
	most    int64
	total   atomic.Int64
	clients [256]atomic.Int64
}

// grow adds to the bytes of one copy, which then has size, and reports whether that is allowed. The
// caller must give them back either way.
func (a *allowance) grow(client tag, more, size int64) bool {
	left := a.most - a.total.Add(more)
	held := a.clients[client%tag(len(a.clients))].Add(more)
	return left >= 0 && (held == size || held <= 3*left)
}

func (a *allowance) release(client tag, size int64) { a.grow(client, -size, 0) }
