package breaker

import "time"

// result is how a call ended, as bits. Zero is a quick success.
type result uint8

const (
	failed result = 1 << iota
	slow
)

type tally struct{ calls, failed, slow int }

func (t *tally) add(r result, n int) {
	t.calls += n
	t.failed += n * int(r&failed)
	t.slow += n * int(r&slow>>1)
}

// countWindow is the last so many calls.
type countWindow struct {
	tally
	results []result
	next    int
}

func (w *countWindow) add(r result) {
	if len(w.results) == 0 {
		return
	}
	if w.calls == len(w.results) {
		w.tally.add(w.results[w.next], -1)
	}
	w.tally.add(r, 1)
	w.results[w.next] = r
	if w.next++; w.next == len(w.results) {
		w.next = 0
	}
}

// timeSlices is how finely a time window rolls.
const timeSlices = 20

// timeWindow is the calls that ended lately. A call counts when it ends, so one
// that takes longer than the window is not lost.
type timeWindow struct {
	tally
	slices  [timeSlices]tally
	current int
	length  time.Duration // of a slice
	ends    time.Duration // the current slice
}

func (w *timeWindow) add(r result, now time.Duration) {
	if w.length == 0 {
		return
	}
	if now >= w.ends {
		w.roll(now)
	}
	w.tally.add(r, 1)
	w.slices[w.current].add(r, 1)
}

func (w *timeWindow) roll(now time.Duration) {
	passed := (now-w.ends)/w.length + 1
	w.ends += passed * w.length
	for range min(passed, timeSlices) {
		w.current = (w.current + 1) % timeSlices
		old := &w.slices[w.current]
		w.tally = tally{w.calls - old.calls, w.failed - old.failed, w.slow - old.slow}
		*old = tally{}
	}
}

const (
	// Ten bad calls in a row happen once in 10 billion when 10% fail at random. At
	// a high rate they are only a blip, so they must also have taken a second.
	streakCalls  = 10
	streakLength = time.Second
)

// history is what a closed circuit is judged by.
type history struct {
	byCount countWindow
	byTime  timeWindow

	inFlight    int
	streak      int
	streakBegan time.Duration
	lastGood    time.Duration // when the latest quick success began
}

func newHistory(p *policy, now time.Duration) history {
	return history{byCount: countWindow{results: make([]result, p.WindowCalls)}, byTime: timeWindow{length: p.WindowTime / timeSlices, ends: now}}
}

// add records a call, and reports whether the circuit should open.
//
// Failures often come back sooner than successes, and would at first be all there is
// to see. So the default rules give the calls in flight the benefit of the doubt.
func (h *history) add(p *policy, r result, began, now time.Duration) bool {
	h.byCount.add(r)
	h.byTime.add(r, now)
	if r == 0 {
		h.streak, h.lastGood = 0, max(h.lastGood, began)
	} else if began >= h.lastGood { // or else one that began later has gone well
		if h.streak++; h.streak == 1 {
			h.streakBegan = began
		}
	}
	t := &h.byCount.tally
	if h.byTime.calls > t.calls {
		t = &h.byTime.tally
	}
	unanswered := 0
	if p.streaks {
		unanswered = h.inFlight
	}
	return t.failed|t.slow != 0 && (p.Failures > 0 && t.failed >= p.Failures ||
		t.calls >= p.MinCalls && p.ratesReached(*t, t.calls+unanswered) ||
		p.streaks && h.streak >= streakCalls+unanswered && now-h.streakBegan >= streakLength)
}
