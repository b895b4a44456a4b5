package breaker

import "time"

// flights counts the unanswered calls that may yet be quick successes. They are kept in two
// generations, so that calls which stay for long, such as stalled uploads, drop out of the count.
type flights struct {
	older, newer generation
	turnedAt     time.Duration
}

type generation struct {
	since uint64 // the serial of the last call before it
	calls int
}

// flightsSince returns a count of the calls after the one with a serial.
func flightsSince(serial uint64) flights {
	return flights{older: generation{since: serial}, newer: generation{since: serial}}
}

func (f *flights) count() int { return f.older.calls + f.newer.calls }

func (f *flights) start() { f.newer.calls++ }

func (f *flights) land(serial uint64) {
	if serial > f.newer.since {
		f.newer.calls--
	} else if serial > f.older.since {
		f.older.calls--
	}
}

// age forgets the older generation once all of its calls have taken longer than limit.
func (f *flights) age(latest uint64, limit, now time.Duration) {
	if now-f.turnedAt >= limit {
		f.older, f.newer, f.turnedAt = f.newer, generation{since: latest}, now
	}
}
