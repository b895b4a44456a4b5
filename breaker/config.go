package breaker

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/keyfunc"
)

// Config configures a [Breaker]. The zero value is ready to use.
type Config struct {
	// Name identifies the breaker in events. Empty means "breaker".
	Name string

	Options scupper.Options

	// Key names a request's circuit. Nil means the host on a Transport, and one
	// circuit for all on a Handler.
	Key keyfunc.Func

	// WindowCalls and WindowTime say which calls are judged: the last so many, or
	// those that ended in the last so long; with both, whichever is more. With
	// neither, they are 40 calls and 10 seconds, and the circuit also opens after
	// 10 bad calls in a row that took a second or more in all.
	WindowCalls int
	WindowTime  time.Duration

	// MinCalls is how many the window must hold before rates count. Zero means 20,
	// or WindowCalls if that is less.
	MinCalls int

	// FailureRate, above 0 and up to 1, is the share of failures that opens the
	// circuit. Zero means 0.5, unless Failures is set.
	FailureRate float64

	// Failures is a number of failures in the window that opens the circuit,
	// however many calls there were. Zero means no such rule.
	Failures int

	// SlowCall is the time to the response's headers beyond which a call is slow.
	// Zero means five times what is usual for the circuit, and at least a second.
	SlowCall time.Duration

	// SlowRate is the share of slow calls that opens the circuit. Zero means 0.8.
	SlowRate float64

	// HungCalls is how many calls, slow already and not yet answered, open the
	// circuit if nothing has succeeded since. Zero means 3, at most 8 are watched,
	// and -1 means no such rule.
	HungCalls int

	// OpenFor is how long the circuit first stays open. If MaxOpenFor is longer, the
	// time doubles up to it while the dependency stays bad, less up to a fifth at
	// random. With neither they are 1 and 30 seconds; OpenFor alone is exact.
	OpenFor, MaxOpenFor time.Duration

	// Probes is how many calls a half-open circuit lets through. They are judged by
	// the same rates. Zero means 3.
	Probes int

	// ProbeTimeout is how long a probe may stay unanswered before the circuit opens
	// again. Zero means twice SlowCall, and at least 10 seconds.
	ProbeTimeout time.Duration

	// IsFailure judges a call by its status, which is zero if there was none, and
	// its error. It is not asked about local refusals or callers that left. Nil
	// means any error and any 5xx, so set it to excuse not-found errors such as
	// sql.ErrNoRows.
	IsFailure func(status int, err error) bool

	// FallbackHandler answers on a Handler in place of a refusal. If it is set,
	// Options.Reject is not called.
	FallbackHandler http.Handler

	// FallbackResponse answers on a Transport in place of a refusal.
	FallbackResponse func(*http.Request, *scupper.Rejection) (*http.Response, error)
}

const maxWindowCalls = 100_000

func (c *Config) check() error {
	const year = 365 * 24 * time.Hour
	mostCalls := cmp.Or(c.mostCalls(), 1<<30)
	if err := cmp.Or(
		guard.InRange("WindowCalls", c.WindowCalls, 0, maxWindowCalls),
		guard.InRange("MinCalls", c.MinCalls, 0, mostCalls),
		guard.InRange("Failures", c.Failures, 0, mostCalls),
		guard.InRange("Probes", c.Probes, 0, 1000),
		guard.InRange("HungCalls", c.HungCalls, -1, watched),
		guard.InRange("WindowTime", c.WindowTime, time.Millisecond, year),
		guard.InRange("SlowCall", c.SlowCall, time.Millisecond, year),
		guard.InRange("OpenFor", c.OpenFor, time.Millisecond, year),
		guard.InRange("MaxOpenFor", c.MaxOpenFor, time.Millisecond, year),
		guard.InRange("ProbeTimeout", c.ProbeTimeout, time.Millisecond, year),
		guard.Share("FailureRate", c.FailureRate),
		guard.Share("SlowRate", c.SlowRate),
	); err != nil {
		return err
	}
	if c.MaxOpenFor != 0 && c.MaxOpenFor < c.OpenFor {
		return fmt.Errorf("MaxOpenFor is %v, must not be less than OpenFor", c.MaxOpenFor)
	}
	return nil
}

// mostCalls returns the most calls that the window can hold, or zero for any number.
func (c *Config) mostCalls() int {
	if c.WindowTime != 0 {
		return 0
	}
	return c.WindowCalls
}

// policy is a Config with its defaults filled in.
type policy struct {
	Config
	streaks bool // the rule for bad calls in a row is on
}

func newPolicy(c Config) *policy {
	p := &policy{Config: c, streaks: c.WindowCalls == 0 && c.WindowTime == 0}
	if p.streaks {
		// With 10% failing at random, half of 40 calls fail once in 5 billion.
		p.WindowCalls, p.WindowTime = 40, 10*time.Second
	}
	p.MinCalls = cmp.Or(c.MinCalls, min(20, cmp.Or(p.WindowCalls, 20)))
	if c.Failures == 0 {
		p.FailureRate = cmp.Or(c.FailureRate, 0.5)
	}
	p.SlowRate, p.HungCalls, p.Probes = cmp.Or(c.SlowRate, 0.8), cmp.Or(c.HungCalls, 3), cmp.Or(c.Probes, 3)
	p.MaxOpenFor = cmp.Or(c.MaxOpenFor, c.OpenFor, 30*time.Second)
	p.OpenFor = cmp.Or(c.OpenFor, min(time.Second, p.MaxOpenFor))
	if p.IsFailure == nil {
		p.IsFailure = func(status int, err error) bool { return err != nil || status >= http.StatusInternalServerError }
	}
	return p
}

// ratesReached reports whether so many failed and slow calls, out of calls, are too many.
func (p *policy) ratesReached(t tally, calls int) bool {
	const rounding = 1e-9
	return p.FailureRate > 0 && float64(t.failed)+rounding >= p.FailureRate*float64(calls) || float64(t.slow)+rounding >= p.SlowRate*float64(calls)
}
