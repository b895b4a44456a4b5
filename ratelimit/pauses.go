package ratelimit

import (
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scupper-go/scupper/internal/evict"
	"github.com/scupper-go/scupper/internal/header"
)

const (
	// maxPause keeps one wild Retry-After from cutting off a host for a day. A server
	// that meant it will say so again.
	maxPause = 5 * time.Minute

	// maxPauses bounds the table at about 2 MB.
	maxPauses = 16384

	// quorum is how many callers in a row must be told to wait before all are taken to be meant.
	quorum = 3
)

// pauses is when calls may be made again, by the hashes in a [callee].
//
// A Retry-After pauses only the caller that got it, since that caller may have brought it on. It
// pauses a whole token or host once several of their callers have had one, with no other answer between.
type pauses struct {
	any     atomic.Bool
	mu      sync.Mutex
	byScope map[uint64]pause
	lastEnd time.Time
}

type pause struct {
	until     time.Time
	witnesses [quorum]uint64
	count     int // of witnesses; the pause is in force at quorum
}

// note learns from a call's response.
func (p *pauses) note(w *waiter, status int, h http.Header) {
	var wait time.Duration
	refused := status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable
	if refused {
		wait, _ = header.RetryAfter(h, time.Now())
	}
	if wait == 0 && !p.any.Load() {
		return
	}
	c, until := w.callee(), time.Now().Add(min(wait, maxPause))
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case !refused:
		p.acquit(c.token)
		p.acquit(c.host)
	case wait > 0:
		p.put(c.caller, pause{until: until, count: quorum})
		if status == http.StatusTooManyRequests {
			p.testify(c.token, c.witness, until)
		} else {
			p.testify(c.host, c.witness, until)
		}
	}
}

// testify adds a witness to a pause for many callers. The shortest of their waits is the one that holds.
func (p *pauses) testify(scope, witness uint64, until time.Time) {
	known := p.byScope[scope]
	if time.Until(known.until) <= 0 {
		known = pause{until: until}
	}
	if known.count == quorum || slices.Contains(known.witnesses[:known.count], witness) {
		return
	}
	known.witnesses[known.count] = witness
	known.count++
	if until.Before(known.until) {
		known.until = until
	}
	delete(p.byScope, scope)
	p.put(scope, known)
}

// acquit forgets the witnesses to a pause that is not in force.
func (p *pauses) acquit(scope uint64) {
	if p.byScope[scope].count < quorum {
		delete(p.byScope, scope)
	}
}

// put keeps a pause, unless its scope has a longer one.
func (p *pauses) put(scope uint64, next pause) {
	known, found := p.byScope[scope]
	switch {
	case next.until.Before(known.until):
		return
	case p.byScope == nil:
		p.byScope = map[uint64]pause{}
	case !found && len(p.byScope) >= maxPauses:
		evict.Cheapest(p.byScope, func(p pause) float64 { return float64(time.Until(p.until)) })
	}
	p.byScope[scope] = next
	if next.until.After(p.lastEnd) {
		p.lastEnd = next.until
	}
	p.any.Store(true)
}

// left returns how much longer a call is paused for.
func (p *pauses) left(w *waiter) (longest time.Duration) {
	if !p.any.Load() {
		return 0
	}
	c, now := w.callee(), time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.After(p.lastEnd) {
		p.byScope = nil
		p.any.Store(false)
	}
	for _, scope := range [...]uint64{c.caller, c.token, c.host} {
		if known := p.byScope[scope]; known.count == quorum {
			longest = max(longest, known.until.Sub(now))
		}
	}
	return longest
}
