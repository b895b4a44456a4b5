package policy

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"time"
)

// The file is polled and compared by content, which sees every way of replacing it, on every
// file system. A change is applied once it has lasted for settlePolls more polls: as long a
// pause as a writer can be allowed, if a change is to apply within two seconds.
const (
	pollInterval = 250 * time.Millisecond
	settlePolls  = 5
)

// Watch follows the file that [Load] read a policy from, until stop is called. For any other
// policy it does nothing.
//
// When the file has changed and then stayed the same for 1.25 seconds, Watch passes the new
// policy to apply, which may refuse it with an error. It then calls report, once for each
// change: with nil if the policy was applied, and otherwise with the reason, such as a bad,
// empty or missing file. The two are called from one goroutine, and never after stop has
// returned. They must not call stop.
func Watch(loaded *Policy, apply func(*Policy) error, report func(error)) (stop func()) {
	if loaded == nil || loaded.source == nil || loaded.source.path == "" {
		return func() {}
	}
	name, path := loaded.source.name, loaded.source.path
	changes := debouncer{settled: contents{data: loaded.source.data}}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for {
			// A ticker would bunch the polls after a stall, and so shorten the wait.
			select {
			case <-ctx.Done():
				return
			case <-time.After(pollInterval):
			}
			current := readFile(path)
			if !changes.observe(current) {
				continue
			}
			next, err := current.parse(name, path)
			if err == nil {
				err = apply(next)
			}
			report(err)
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

// A debouncer tells a finished change of a file from one that is under way.
type debouncer struct {
	settled, last contents
	repeats       int // of last
}

// observe takes one reading, and reports whether it is a change that has now settled.
func (d *debouncer) observe(current contents) bool {
	if !current.equal(d.last) {
		d.last, d.repeats = current, 0
		return false
	}
	d.repeats++
	if d.repeats < settlePolls || current.equal(d.settled) {
		return false
	}
	d.settled = current
	return true
}

func (c contents) equal(other contents) bool {
	return bytes.Equal(c.data, other.data) && fmt.Sprint(c.err) == fmt.Sprint(other.err)
}
