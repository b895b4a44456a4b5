package sqladapter

import (
	"cmp"
	"fmt"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/breaker"
	"github.com/scupper-go/scupper/bulkhead"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/retry"
)

// Config configures a [Guard]. Only PoolSize is required.
type Config struct {
	// Name goes before the name of each guard, as in "db.breaker". Empty means "db".
	Name string

	// Options apply to all three guards. Skip and Reject have no effect, since there is no request.
	Options scupper.Options

	// PoolSize is the most connections that the pool opens: the value given to SetMaxOpenConns,
	// or pgx's MaxConns.
	PoolSize int

	// MaxWait is how long a call may wait for a place. Zero means 2 seconds, which is long enough
	// to take one back from a client that holds them all.
	MaxWait time.Duration

	// Timeout bounds each attempt whose context has no deadline. Zero means 30 seconds.
	Timeout time.Duration

	// Attempts is the most that one call makes, the first included. Zero means 8, since
	// transactions that contend for a row may lose several times.
	Attempts int
}

// maxNameLen leaves room for ".bulkhead" in a guard's name.
const maxNameLen = 55

func (c *Config) check() error {
	switch {
	case c.PoolSize < 1:
		return fmt.Errorf("PoolSize is %d, must be the pool's limit; database/sql has none until SetMaxOpenConns is called", c.PoolSize)
	case len(c.Name) > maxNameLen:
		return fmt.Errorf("Name has %d characters, must have at most %d", len(c.Name), maxNameLen)
	}
	if err := guard.CheckName(c.Name); err != nil {
		return fmt.Errorf("Name: %w", err)
	}
	return cmp.Or(guard.NotNegative("MaxWait", c.MaxWait), guard.NotNegative("Timeout", c.Timeout), guard.NotNegative("Attempts", c.Attempts))
}

func (c *Config) newBulkhead() (*bulkhead.Bulkhead, error) {
	// One connection is left over, so that nested calls can finish while every place is taken.
	places := max(1, c.PoolSize-1)
	const minQueue = 256 // a burst of quick queries should wait, and not be refused
	return bulkhead.New(bulkhead.Config{
		Name: c.Name + ".bulkhead", Options: c.Options,
		MaxConcurrent: places, Reserved: min(max(1, places/10), places/2),
		MaxQueue: max(minQueue, places), MaxWait: cmp.Or(c.MaxWait, 2*time.Second),
	})
}

func (c *Config) newBreaker() (*breaker.Breaker, error) {
	return breaker.New(breaker.Config{
		Name: c.Name + ".breaker", Options: c.Options,
		IsFailure: func(_ int, err error) bool { return unwell(err) },
	})
}

func (c *Config) newRetrier() (*retry.Retrier, error) {
	// Conflicts are common in a healthy database, so the budget is generous. In an outage the
	// breaker ends the retries.
	budget, err := retry.NewBudget(retry.BudgetConfig{Ratio: 1, Floor: 100})
	if err != nil {
		return nil, err
	}
	return retry.New(retry.Config{
		Name: c.Name + ".retry", Options: c.Options, Budget: budget,
		Attempts: cmp.Or(c.Attempts, 8), BaseDelay: 10 * time.Millisecond, MaxDelay: time.Second,
		Retryable: func(int, error) bool { return true }, // it is shown only errors that are
	})
}
