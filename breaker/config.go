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
	// those of the last so long; with both, whichever is more. With neither, they
	// are 40 calls and 10 seconds.
	WindowCalls int
	WindowTime  time.Duration

	// MinCalls is how many the window must hold before rates count. Zero means 20,
	// or WindowCalls if that is less. Bad calls in a row that last a second need only
	// reach the rates' share of it, which is 10 calls by default.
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

	// SlowRate is the share of slow calls that opens the circuit. Zero means 0.8 of
	// the window, and 0.5 of MinCalls in a row.
	SlowRate float64

	// HungCalls is how many calls, slow already and not yet answered, open the
	// circuit if nothing has succeeded since. Zero means 3, the most is 8,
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
	// again. Zero means twice SlowCall, and at least 10 seconds. A probe for which
	// other clients are waiting fails as soon as it is slow.
	ProbeTimeout time.Duration

	// IsFailure judges a call by its status, which is zero if there was none, and
	// its error. It is not asked about local refusals or callers that left. Nil
	// means any 5xx, and any error but an answer from a healthy dependency, such as
	// sql.ErrNoRows or a duplicate key, or one marked with retry.Permanent.
	IsFailure func(status int, err error) bool

	// FallbackHandler answers on a Handler in place of a refusal. If it is set,
	// Options.Reject is not called.
	FallbackHandler http.Handler

	// FallbackResponse answers on a Transport in place of a refusal.
	FallbackResponse func(*http.Request, *scupper.Rejection) (*http.Response, error)
}

const (
	maxWindowCalls = 100_000
	maxHungCalls   = 8
)

func (c *Config) check() error {
	const year = 365 * 24 * time.Hour
	mostCalls := c.mostCalls()
	if err := cmp.Or(
		guard.InRange("WindowCalls", c.WindowCalls, 0, maxWindowCalls),
		guard.InRange("MinCalls", c.MinCalls, 0, mostCalls),
		guard.InRange("Failures", c.Failures, 0, mostCalls),
		guard.InRange("Probes", c.Probes, 0, 1000),
		guard.InRange("HungCalls", c.HungCalls, -1, maxHungCalls),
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

// mostCalls returns the most calls that the window can hold.
func (c *Config) mostCalls() int {
	if c.WindowTime != 0 || c.WindowCalls == 0 {
		return 1 << 30
	}
	return c.WindowCalls
}

// policy is a Config with its defaults filled in.
type policy struct {
	Config
	failedWeight, slowWeight float64       // of one call in a run
	quick                    time.Duration // the longest success that a lane takes
}

func newPolicy(c Config) *policy {
	p := &policy{Config: c, quick: min(cmp.Or(c.SlowCall, quickCall), quickCall)}
	if c.WindowCalls == 0 && c.WindowTime == 0 {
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
		p.IsFailure = isFailure
	}
	if p.FailureRate > 0 {
		p.failedWeight = 1 / (p.FailureRate * float64(p.MinCalls))
	}
	p.slowWeight = 1 / (cmp.Or(c.SlowRate, 0.5) * float64(p.MinCalls))
	return p
}

func isFailure(status int, err error) bool {
	return status >= http.StatusInternalServerError || err != nil && guard.AnswerIn(err) == guard.NoAnswer
}

// rounding keeps a rate that is exactly at its threshold from falling short of it.
const rounding = 1e-9

// ratesReached reports whether so many failed and slow calls, out of calls, are too many.
func (p *policy) ratesReached(t tally, calls int) bool {
	return p.FailureRate > 0 && float64(t.failed)+rounding >= p.FailureRate*float64(calls) || float64(t.slow)+rounding >= p.SlowRate*float64(calls)
}

func (p *policy) probesFailed(t tally) bool {
	return p.ratesReached(t, p.Probes) || p.FailureRate == 0 && t.failed > 0
}
