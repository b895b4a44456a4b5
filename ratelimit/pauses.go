package ratelimit

import (
	"net/http"
	"sync"
	"time"

	"github.com/scupper-go/scupper/internal/evict"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/header"
)

// maxPause keeps one wild Retry-After from cutting off a host for a day. A server
// that meant it will say so again.
const maxPause = 5 * time.Minute

// callee is what a Retry-After applies to: a host, and so that one tenant's 429
// does not stop the others, the keys that the call was charged to.
type callee struct{ host, keys string }

func calleeOf(r *http.Request, t *tab) callee {
	peer := callee{host: guard.Host(r)}
	for _, it := range t.items {
		if it.rule.Key != nil {
			peer.keys += it.key + "\x00"
		}
	}
	return peer
}

// pauses is when each callee may be called again.
type pauses struct {
	mu    sync.Mutex
	until map[callee]time.Time
}

func (p *pauses) note(peer callee, response *http.Response) {
	if response.StatusCode != http.StatusTooManyRequests && response.StatusCode != http.StatusServiceUnavailable {
		return
	}
	now := time.Now()
	wait, _ := header.RetryAfter(response.Header, now)
	until := now.Add(min(wait, maxPause))
	p.mu.Lock()
	defer p.mu.Unlock()
	if wait == 0 || until.Before(p.until[peer]) {
		return
	}
	if p.until == nil {
		p.until = map[callee]time.Time{}
	} else if len(p.until) >= maxCallees {
		evict.Cheapest(p.until, func(t time.Time) float64 { return float64(t.Sub(now)) })
	}
	p.until[peer] = until
}

func (p *pauses) left(peer callee) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	until, paused := p.until[peer]
	if !paused {
		return 0
	}
	left := time.Until(until)
	if left <= 0 {
		delete(p.until, peer)
	}
	return max(left, 0)
}
