package overload

import (
	"math"
	"sort"
	"time"
)

const (
	// maxHistory bounds the tickets that are searched for a ramp.
	maxHistory = 2048

	// A ramp is believed at these log odds, by count and by time. They are high, as there are many splits to choose from.
	oddsByCount, oddsByTime = 10, 7
)

// ramp is a time since which requests have taken longer than a limit, though those just before took
// well under it. It shows a queue from the latest requests alone, with no knowledge of what is usual.
type ramp struct{ since, limit time.Duration }

// findRamp searches tickets in order of admission, for a ramp that is later and higher than another.
// The limit is zero if there is none.
func findRamp(history []*Ticket, among func(*kind) bool, after ramp, now time.Duration) ramp {
	index := func(at time.Duration) int {
		return sort.Search(len(history), func(i int) bool { return history[i].admitted > at })
	}
	for limit := max(16*time.Millisecond, after.limit*3/2); limit < maxWatch; limit += limit / 3 {
		span := 4 * limit
		if after.limit > 0 { // it must be steeper than a healthy dependency slows down
			span = 5 * limit / 2
		}
		from, to := index(max(now-span, after.since+after.limit/4)), index(now-limit)
		if since := split(history[min(from, to):to], among, now, limit); since != 0 {
			return ramp{since, limit}
		}
	}
	return ramp{}
}

// split returns the time that best parts the quick tickets from the slow ones, or zero if none does.
func split(tickets []*Ticket, among func(*kind) bool, now, limit time.Duration) (since time.Duration) {
	type outcome struct {
		at    time.Duration
		quick float64 // one or zero
	}
	var outcomes []outcome
	var quick, earlyQuick float64
	for _, t := range tickets {
		switch age := t.age(now); {
		case !among(t.kind) || t.delayed || t.kind.endless():
		case age >= limit:
			outcomes = append(outcomes, outcome{t.admitted, 0})
		case t.ended != 0 && age > limit/6 && age < limit*2/3:
			outcomes = append(outcomes, outcome{t.admitted, 1})
			quick++
		}
	}
	best, count := 0.0, float64(len(outcomes))
	for i, o := range outcomes {
		earlyQuick += o.quick
		early := float64(i + 1)
		late, lateQuick := count-early, quick-earlyQuick
		if o.quick == 0 || 2*earlyQuick < early || 4*lateQuick*early >= earlyQuick*late {
			continue
		}
		byCount := fit(earlyQuick, early) + fit(lateQuick, late) - fit(quick, count)

		// Slow requests that were added to quick ones would leave those as frequent as before.
		before, after := (o.at - outcomes[0].at + time.Millisecond).Seconds(), (outcomes[len(outcomes)-1].at - o.at + time.Millisecond).Seconds()
		byTime := likelihood(earlyQuick, before) + likelihood(lateQuick, after) - likelihood(quick, before+after)
		if odds := min(byCount-oddsByCount, byTime-oddsByTime); odds > best && lateQuick/after < earlyQuick/before {
			best, since = odds, o.at
		}
	}
	return since
}

// fit is the log-likelihood of so many hits in so many tries, at the rate that suits them best.
func fit(hits, tries float64) float64 { return likelihood(hits, tries) + likelihood(tries-hits, tries) }

func likelihood(hits, of float64) float64 {
	if hits == 0 {
		return 0
	}
	return hits * math.Log(hits/of)
}
