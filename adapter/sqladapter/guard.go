package sqladapter

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/breaker"
	"github.com/scupper-go/scupper/bulkhead"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/retry"
)

// Guard protects one connection pool. It is safe for concurrent use, owns no goroutine and
// needs no closing.
//
// A call is nested if it is made with the context that another call of the same Guard gave to its
// function. It runs once, in the place of the outer call.
type Guard struct {
	retrier  *retry.Retrier
	breaker  *breaker.Breaker
	bulkhead *bulkhead.Bulkhead
	timeout  time.Duration
}

// New returns a guard, or an error that names the bad field.
func New(config Config) (*Guard, error) {
	config.Name = cmp.Or(config.Name, "db")
	if err := config.check(); err != nil {
		return nil, fmt.Errorf("sqladapter: Config.%w", err)
	}
	g := &Guard{timeout: cmp.Or(config.Timeout, 30*time.Second)}
	var errs [3]error
	g.retrier, errs[0] = config.newRetrier()
	g.breaker, errs[1] = config.newBreaker()
	g.bulkhead, errs[2] = config.newBulkhead()
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, fmt.Errorf("sqladapter: %w", err)
	}
	return g, nil
}

// Retrier returns the guard's retrier, for its figures and for a console.
func (g *Guard) Retrier() *retry.Retrier { return g.retrier }

// Breaker returns the guard's breaker. Each priority has a circuit, whose key is its name, so
// that slow reports do not open the circuit of checkouts.
func (g *Guard) Breaker() *breaker.Breaker { return g.breaker }

// Bulkhead returns the guard's bulkhead.
func (g *Guard) Bulkhead() *bulkhead.Bulkhead { return g.bulkhead }

// Read runs queries that change nothing, and returns their error or a *[scupper.Rejection]. It runs
// them again after a conflict or a lost connection. The function must read and close its rows, since
// its place is given back and its context ends when it returns.
func (g *Guard) Read(ctx context.Context, queries func(context.Context) error) error {
	return g.run(ctx, transient, queries)
}

// Write is like [Guard.Read], but never runs the function again. It suits INSERT with RETURNING,
// batches and copies.
func (g *Guard) Write(ctx context.Context, statements func(context.Context) error) error {
	noteWrite(ctx)
	return g.run(ctx, func(error) bool { return false }, statements)
}

// Exec runs one statement through exec, which is a pool's ExecContext or, with pgx, its Exec. It
// tries again only if the statement surely did not reach the database.
func Exec[Result any](ctx context.Context, g *Guard, exec func(context.Context, string, ...any) (Result, error), statement string, args ...any) (Result, error) {
	noteWrite(ctx)
	var result Result
	err := g.run(ctx, unsent, func(ctx context.Context) (err error) {
		result, err = exec(ctx, statement, args...)
		return err
	})
	return result, err
}

// run makes attempts at work for as long as they fail with repeatable errors.
func (g *Guard) run(ctx context.Context, repeatable func(error) bool, work func(context.Context) error) error {
	outer := scopeOf(ctx)
	if outer.holdsPlaceIn(g) {
		return work(ctx)
	}
	key := scupper.PriorityFrom(ctx).String()
	var final error
	err := g.retrier.Do(ctx, key, func(ctx context.Context) error {
		s := &scope{guard: g, outer: outer}
		err := g.attempt(ctx, key, s, work)
		if err != nil && repeatable(err) && !s.wrote.Load() {
			return err
		}
		final = err
		return nil
	})
	return cmp.Or(err, final)
}

// errNoPlace tells the breaker that a call never reached the database.
var errNoPlace error = &scupper.Rejection{Reason: scupper.ReasonBulkheadFull}

// attempt runs work once, if the breaker and the bulkhead allow it. The breaker is told only of what
// the database did, since a long queue or a panic does not show that it is unwell.
func (g *Guard) attempt(ctx context.Context, key string, s *scope, work func(context.Context) error) error {
	permit, err := g.breaker.Acquire(ctx, key)
	if err != nil {
		return err
	}
	outcome := errNoPlace
	defer func() { permit.Done(outcome) }()
	permit.Pause()
	return g.bulkhead.Do(ctx, "", func(ctx context.Context) error {
		permit.Restart()
		ctx, cancel := g.bound(ctx)
		defer cancel()
		s.Context = ctx
		defer s.ended.Store(true)
		outcome = withCause(ctx, work(s))
		return outcome
	})
}

// bound returns a context that is sure to end, so that a hung connection cannot keep its place.
func (g *Guard) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	if _, limited := guard.Deadline(ctx); limited {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, g.timeout)
}
