package listener

import (
	"errors"
	"sync"
	"time"

	"github.com/scupper-go/scupper/internal/clock"
)

const (
	// maxWaiters bounds the queue. A waiter holds about 20 kB, or 150 kB with the largest ClientHello.
	maxWaiters = 2048

	// maxWait is a little under the ten seconds that Go's client gives a handshake.
	maxWait = 8 * time.Second
)

var (
	errNoRoom = errors.New("the CPU has no room for a handshake")
	errGone   = errors.New("the client left before its handshake began")
)

// gate holds handshakes to the pacer's pace. It has a goroutine only while some are waiting.
type gate struct {
	measure func() cpuUse

	mu        sync.Mutex
	pacer     pacer
	queue     fairQueue
	releasing bool
}

// enter returns nil when c's handshake may go on.
func (g *gate) enter(c *conn) error {
	if c.peerGone() {
		return errGone
	}
	w := g.join(c)
	if w == nil {
		return nil
	}
	timeout := time.AfterFunc(maxWait, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.queue.remove(w) {
			w.verdict <- errNoRoom
		}
	})
	defer timeout.Stop()
	return <-w.verdict
}

// join queues c, or returns nil if it need not wait.
func (g *gate) join(c *conn) *waiter {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := g.tick()
	if g.queue.length == 0 && g.pacer.wait(now) == 0 {
		g.pacer.start(now)
		return nil
	}
	w := &waiter{c, make(chan error, 1)}
	g.queue.push(w)
	if g.queue.length > maxWaiters {
		g.queue.evict().verdict <- errNoRoom
	}
	if !g.releasing {
		g.releasing = true
		go g.release()
	}
	return w
}

func (g *gate) release() {
	for pause, more := g.releaseNext(); more; pause, more = g.releaseNext() {
		time.Sleep(pause)
	}
}

// releaseNext lets one waiter go if it is time, and says when to call again.
func (g *gate) releaseNext() (pause time.Duration, more bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.queue.length == 0 {
		g.releasing = false
		return 0, false
	}
	now := g.tick()
	if wait := g.pacer.wait(now); wait > 0 {
		return min(wait, window), true
	}
	w := g.queue.pop()
	if w.conn.peerGone() {
		w.verdict <- errGone
		return 0, true
	}
	g.pacer.start(now)
	w.verdict <- nil
	return 0, true
}

// tick brings the pacer up to date, and returns the time.
func (g *gate) tick() time.Duration {
	now := clock.Now()
	if g.pacer.due(now) {
		g.pacer.delayed = g.pacer.delayed || g.queue.length > 0
		g.pacer.adjust(now, g.measure())
	}
	return now
}

func (g *gate) charge(work time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.pacer.charge(work)
}
