package redispipe

import (
	"fmt"
	"runtime"
	"slices"
	"time"
)

const (
	// farthest is the longest round trip that deadlines allow for. A server that has
	// never answered is taken to be this far away.
	farthest = 60 * time.Millisecond

	// setupTrips is how many round trips a call may need besides its own. Connecting
	// takes five with TLS, loading a script one and reading a receipt one, and the
	// call may first queue behind another that does the same.
	setupTrips = 14

	// discoveryTrips is how many more it takes to ask a cluster or a sentinel for a server.
	discoveryTrips = 10

	// maxReprieves is enough for a sender to get its few turns on a crowded CPU.
	maxReprieves = 5

	// checksPerTimeout is how often the watchdog samples the scheduler's delay. One
	// sample is too few, because a crowded scheduler is sometimes prompt.
	checksPerTimeout = 4
)

// roundTrip estimates the network's part of a call on this lane.
func (l *lane) roundTrip() time.Duration { return time.Duration(l.distance.Load()) }

// measured takes in how long an answer took. The estimate falls at once and rises
// slowly, so that a pause of the server is not mistaken for distance.
func (l *lane) measured(took time.Duration) {
	estimate := l.roundTrip()
	l.distance.Store(int64(min(took, estimate+estimate/8, farthest)))
}

// allowance is the longest that a call may take on a server that is roundTrip away.
func (p *Pipe) allowance(roundTrip time.Duration) time.Duration {
	return p.timeout + time.Duration(p.setupTrips)*roundTrip
}

// deadline is when b has taken too long. The time allowed for setting up is no
// excuse for a server that has been sent a command and does not answer.
func (b *batch) deadline() time.Duration {
	due := b.due
	if sent := b.sentAt(); sent != 0 {
		due = min(due, sent+b.patience)
	}
	return max(due, b.reprievedUntil)
}

// track has the watchdog fail b if it takes too long. One timer serves the lane,
// because starting a timer for each batch can wake a thread. The caller holds l.mu.
func (l *lane) track(b *batch) {
	l.tracked = append(slices.DeleteFunc(l.tracked, (*batch).finished), b)
	if !l.watching {
		l.watching = true
		l.checkAt(l.pipe.now() + l.pipe.timeout/checksPerTimeout)
	}
}

func (l *lane) checkAt(due time.Duration) {
	time.AfterFunc(due-l.pipe.now(), func() {
		runtime.Gosched() // waits as long as a sender has to
		for _, b := range l.overdue(due) {
			// This does not wrap DeadlineExceeded: the deadline was not the caller's.
			err := fmt.Errorf("no answer within %v", l.pipe.timeout)
			l.fail(b, err)
			b.end(err)
		}
	})
}

// overdue returns the batches that have failed, and schedules the next check.
//
// A batch is reprieved if the delay may be this process's own. A flood or a CPU
// quota can keep a sender from reading a reply that came long ago, and that is the
// worst moment to give up on a healthy server.
func (l *lane) overdue(checkDue time.Duration) (failed []*batch) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now, timeout := l.pipe.now(), l.pipe.timeout
	if l.pipe.lateFor(checkDue) {
		l.stalledUntil = now + timeout
	}
	next := now + timeout/checksPerTimeout
	l.tracked = slices.DeleteFunc(l.tracked, (*batch).finished)
	for _, b := range l.tracked {
		switch deadline := b.deadline(); {
		case now < deadline:
			next = min(next, deadline)
		case now < l.stalledUntil && b.reprieves < maxReprieves:
			b.reprieves++
			b.reprievedUntil = now + timeout
		default:
			failed = append(failed, b)
		}
	}
	l.watching = len(l.tracked) > 0
	if l.watching {
		l.checkAt(next)
	}
	return failed
}

// lateFor reports whether code that was to run at due is running late.
func (p *Pipe) lateFor(due time.Duration) bool { return p.now()-due > p.timeout/10 }

func (p *Pipe) now() time.Duration { return time.Since(p.start) }
