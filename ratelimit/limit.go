package ratelimit

import (
	"cmp"
	"math"
	"strconv"
	"time"

	"github.com/scupper-go/scupper/internal/gcra"
)

// Limit is the size and refill rate of a token bucket. Over any time t it admits
// at most Burst + Count×t/Per.
//
// The zero Limit is not a limit, and never means [Unlimited]. A Limit reads from
// text with [ParseLimit], as a [flag.Value] and as an [encoding.TextUnmarshaler].
type Limit struct {
	Count int           // tokens gained in each Per
	Per   time.Duration // the period
	Burst int           // tokens held when full; zero means Count

	special special
	timed   bool   // a token is a millisecond of work
	name    string // from Named
}

type special uint8

const (
	unlimited special = iota + 1
	denyAll
)

// The limits that are not buckets.
var (
	Unlimited = Limit{special: unlimited} // admits everything, and keeps no state
	DenyAll   = Limit{special: denyAll}   // admits nothing
)

// TimeLimit returns a limit on how long a key's requests may run in each period, all together.
// TimeLimit(60*time.Second, time.Minute) is "60s/min". A rule with such a limit charges each
// request its measured time, as described at Rule.Meter. Count and Burst are in milliseconds.
func TimeLimit(work, per time.Duration) Limit {
	return Limit{Count: int(min(work.Milliseconds(), math.MaxInt)), Per: per, timed: true}
}

// Named returns the limit under a name, such as that of a plan, for Rule.LimitFor and Claim.Limit.
// A rule's limits of one name have buckets of their own, and keep them however the limit changes.
// The zero Limit, [Unlimited] and [DenyAll] have no buckets, and are returned as they are.
func (l Limit) Named(name string) Limit {
	if l.special == 0 && l != (Limit{}) {
		l.name = name
	}
	return l
}

// standsFor reports whether l can take the place of another limit, because they count the same thing.
func (l Limit) standsFor(other Limit) bool { return l.special != 0 || l.timed == other.timed }

func (l Limit) burst() int { return cmp.Or(l.Burst, l.Count) }

func (l Limit) perSecond() float64 {
	switch l.special {
	case unlimited:
		return math.Inf(1)
	case denyAll:
		return 0
	}
	return float64(l.Count) / l.Per.Seconds()
}

// refillTime is how long an empty bucket takes to fill, or zero if there is none.
func (l Limit) refillTime() time.Duration {
	if l.special != 0 {
		return 0
	}
	return time.Duration(math.Round(float64(l.Per) * (float64(l.burst()) / float64(l.Count))))
}

// check returns an error that begins with the name of the bad field.
func (l Limit) check() error {
	if l == Unlimited || l == DenyAll {
		return nil
	}
	return gcra.Check(l.Count, l.Per, l.burst())
}

// String returns the limit as [ParseLimit] reads it, such as "10/s burst 15". It
// is empty for the zero Limit.
func (l Limit) String() string {
	switch l {
	case Limit{}:
		return ""
	case Unlimited:
		return "unlimited"
	case DenyAll:
		return "deny all"
	}
	text := l.formatTokens(l.Count) + "/" + formatPeriod(l.Per)
	if l.burst() != l.Count {
		text += " burst " + l.formatTokens(l.Burst)
	}
	return text
}

func (l Limit) formatTokens(n int) string {
	switch {
	case !l.timed:
		return strconv.Itoa(n)
	case n%1000 == 0:
		return strconv.Itoa(n/1000) + "s"
	}
	return strconv.Itoa(n) + "ms"
}

// formatPeriod uses the largest unit that divides d.
func formatPeriod(d time.Duration) string {
	for _, name := range [...]string{"d", "h", "m", "s", "ms", "us"} {
		if unit := units[name]; d == unit {
			return name
		} else if d%unit == 0 {
			return strconv.FormatInt(int64(d/unit), 10) + name
		}
	}
	return strconv.FormatInt(int64(d), 10) + "ns"
}

// Set reads the limit as [ParseLimit] does.
func (l *Limit) Set(text string) error {
	parsed, err := ParseLimit(text)
	if err == nil {
		*l = parsed
	}
	return err
}

// MarshalText returns the limit as String does.
func (l Limit) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText reads the limit as [ParseLimit] does, except that empty text
// gives the zero Limit.
func (l *Limit) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		*l = Limit{}
		return nil
	}
	return l.Set(string(text))
}
