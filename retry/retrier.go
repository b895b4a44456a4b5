package retry

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/backoff"
	"github.com/scupper-go/scupper/internal/client"
	"github.com/scupper-go/scupper/internal/guard"
)

// Retrier makes further attempts at calls that fail. It is safe for concurrent
// use, owns no goroutine and needs no closing.
type Retrier struct {
	base   *guard.Base
	config Config
	counts guard.Counts
}

// New returns a retrier, or an error that names the bad field.
func New(config Config) (*Retrier, error) {
	base, err := guard.New("retry", config.Name, false, config.Options)
	if err != nil {
		return nil, fmt.Errorf("retry: %w", err)
	}
	if config, err = config.withDefaults(); err != nil {
		return nil, fmt.Errorf("retry: Config.%w", err)
	}
	return &Retrier{base: base, config: config}, nil
}

// SetShadow switches shadow mode, in which the budget refuses nothing.
func (r *Retrier) SetShadow(on bool) { r.base.SetShadow(on) }

// Stats describes a [Retrier].
type Stats struct {
	Name   string
	Shadow bool

	// Each retry that was put to the budget counts as one of these.
	Admitted, Refused, ShadowRefused uint64
}

// Stats returns the retrier's figures since it was made.
func (r *Retrier) Stats() Stats {
	stats := Stats{Name: r.base.Name, Shadow: r.base.Shadow()}
	stats.Admitted, stats.Refused, stats.ShadowRefused = r.counts.Totals()
	return stats
}

// Do calls f until it succeeds or may not be tried again, on the key's share of
// the budget, and returns its last error. f must be safe to repeat. Errors marked
// [Permanent] and refusals by guards are not retried, and a refusal is returned only
// if it met the first attempt.
func (r *Retrier) Do(ctx context.Context, key string, f func(context.Context) error) error {
	account := r.config.Budget.account(key)
	if account.begun.Add(1)%askEvery == 1 {
		client.From(ctx)
	}
	defer account.ended.Add(1)
	var last error
	for made := 1; ; made++ {
		err := r.call(ctx, f)
		if err == nil {
			return nil
		}
		if guard.Refused(err) {
			return cmp.Or(last, err)
		}
		if backoff.IsPermanent(err) || !r.config.Retryable(0, err) {
			return err
		}
		if wait, again := r.decide(ctx, account, client.From(ctx), made, r.config.Attempts, 0); !again || guard.Sleep(ctx, wait) != nil {
			return err
		}
		last = err
	}
}

func (r *Retrier) call(ctx context.Context, f func(context.Context) error) error {
	if r.config.AttemptTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.config.AttemptTimeout)
		defer cancel()
	}
	return f(ctx)
}

// decide says whether to retry a client's call after so many attempts of the most allowed,
// and how long to wait first. asked is the server's Retry-After.
func (r *Retrier) decide(ctx context.Context, account *account, who string, made, most int, asked time.Duration) (wait time.Duration, again bool) {
	if made >= most || asked > r.config.MaxDelay || ctx.Err() != nil {
		return 0, false
	}
	// Jitter goes on top, or all who were told the same would return together.
	now := time.Now()
	wait = asked + min(backoff.Jittered(r.config.BaseDelay, r.config.MaxDelay, made-1), r.config.MaxDelay-asked)
	if deadline, ok := guard.Deadline(ctx); ok && wait >= deadline.Sub(now) {
		return 0, false
	}
	event := scupper.Event{Kind: guard.Outcome(!r.config.Budget.spend(account, who, now), r.base.Shadow()), Key: account.key}
	if event.Kind != scupper.EventAdmitted {
		event.Reason = scupper.ReasonRetryBudget
	}
	r.counts.Add(0, event.Kind)
	r.base.EmitFor(ctx, event, 0)
	return wait, event.Kind != scupper.EventRefused
}
