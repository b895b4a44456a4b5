package retry

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/keyfunc"
)

// Config configures a [Retrier]. The zero value is ready to use.
type Config struct {
	// Name identifies the retrier in events. Empty means "retry".
	Name string

	// Options apply to the decision to retry. In shadow mode, a retry that the
	// budget would have refused is reported and made. Skip turns retries off for a
	// request.
	Options scupper.Options

	// Attempts is the most that one call makes, the first included. Zero means 3.
	Attempts int

	// AttemptsFor gives a request on a Transport another number of attempts, such as its
	// host's. It is asked only after a failure. If it returns zero or less, Attempts applies.
	AttemptsFor func(*http.Request) int

	// The wait before a retry is random, up to BaseDelay doubled for each retry
	// before it and at most MaxDelay. A server that asks for more than MaxDelay is
	// not retried. Zero means 100 ms and 5 s.
	BaseDelay, MaxDelay time.Duration

	// AttemptTimeout bounds each attempt: on a Transport until the response's
	// headers, and never the reading of its body. Zero means no bound.
	AttemptTimeout time.Duration

	// Budget bounds the retries. Nil means one of the retrier's own, with the
	// defaults of [BudgetConfig].
	Budget *Budget

	// Key names a request's share of the budget. Nil means the host.
	Key keyfunc.Func

	// Idempotent reports whether a request is safe to send twice. Nil means
	// [IsIdempotent]. Others are retried only if they provably were not sent.
	Idempotent func(*http.Request) bool

	// Retryable reports whether an outcome is worth another attempt; status is zero
	// if there was none. Nil means [IsRetryable]. Refusals by guards never are.
	Retryable func(status int, err error) bool
}

func (c Config) withDefaults() (Config, error) {
	if err := cmp.Or(
		guard.NotNegative("Attempts", c.Attempts),
		guard.NotNegative("BaseDelay", c.BaseDelay),
		guard.NotNegative("MaxDelay", c.MaxDelay),
		guard.NotNegative("AttemptTimeout", c.AttemptTimeout),
	); err != nil {
		return c, err
	}
	if c.MaxDelay != 0 && c.MaxDelay < c.BaseDelay {
		return c, fmt.Errorf("MaxDelay is %v, must not be less than BaseDelay", c.MaxDelay)
	}
	c.Attempts = cmp.Or(c.Attempts, 3)
	c.MaxDelay = cmp.Or(c.MaxDelay, max(5*time.Second, c.BaseDelay))
	c.BaseDelay = cmp.Or(c.BaseDelay, 100*time.Millisecond)
	if c.Idempotent == nil {
		c.Idempotent = IsIdempotent
	}
	if c.Retryable == nil {
		c.Retryable = IsRetryable
	}
	var err error
	if c.Budget == nil {
		c.Budget, err = NewBudget(BudgetConfig{})
	}
	return c, err
}
