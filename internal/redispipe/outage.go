package redispipe

import (
	_ "embed"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// probeInterval bounds how long a server that works again goes unused.
	probeInterval = 200 * time.Millisecond

	// maxProbes is how many probes may be stuck on a hung server. With more than
	// one, a dead connection does not delay recovery.
	maxProbes = 3
)

//go:embed probe.lua
var probeSource string

var probeScript = NewScript(probeSource)

func (l *lane) outage() error {
	if err := l.down.Load(); err != nil {
		return *err
	}
	return nil
}

// fail starts an outage because of b, unless one has started since b was made.
func (l *lane) fail(b *batch, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if b.era != l.era {
		return
	}
	l.down.Store(&err)
	l.warm.Store(false)
	for _, queued := range l.queue {
		queued.end(err)
	}
	l.queue, l.senders = nil, 0
	l.era++
	go l.watch(l.pipe.prefix + "probe:" + b.tag())
	notify(l.pipe.failed)
}

func notify(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// watch ends the outage once a write to key succeeds in time.
func (l *lane) watch(key string) {
	p := l.pipe
	slots := make(chan struct{}, maxProbes)
	for !l.probe(key, slots) {
		if cluster, ok := p.client.(*redis.ClusterClient); ok {
			cluster.ReloadState(p.open) // a replica may have taken over
			notify(p.remap)
		}
		if !p.pause() {
			return
		}
	}
	l.down.Store(nil)
}

func (l *lane) probe(key string, slots chan struct{}) bool {
	select {
	case slots <- struct{}{}:
	default:
		return false
	}
	// The server that answers may be another, at any distance.
	p := l.pipe
	b := newBatch(l, -1, farthest) // of no era, so that its failure starts no outage
	b.patience = p.timeout
	pending := Pending{batch: b, call: b.add(&call{script: probeScript, keys: []string{key}})}
	l.mu.Lock()
	l.track(b)
	l.mu.Unlock()
	go func() {
		b.deliver(b.ctx, p.client)
		<-slots
	}()
	err := pending.await(p.open)
	if err == nil {
		l.distance.Store(int64(min(b.took, farthest)))
	}
	return p.tolerates(err)
}

// pause waits between attempts. It reports false if the pipe is closed.
func (p *Pipe) pause() bool {
	select {
	case <-time.After(probeInterval):
		return true
	case <-p.open.Done():
		return false
	}
}
