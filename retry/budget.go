package retry

import (
	"cmp"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scupper-go/scupper/internal/evict"
)

// BudgetConfig configures a [Budget]. The zero value is ready to use.
type BudgetConfig struct {
	// Ratio is the retries allowed for each first attempt. Zero means 0.1.
	Ratio float64

	// Floor is the retries allowed however few calls there are: so many at once, and
	// as many again every 10 seconds. Zero means 20.
	Floor int
}

// Budget allows each key the larger of a share of its first attempts and a floor.
// It is safe for concurrent use, and several retriers can share one.
type Budget struct {
	ratio, floor float64
	accounts     evict.Table[account]
}

const (
	floorPeriod = 10 * time.Second

	// maxAccounts bounds the table. Those that retried least lately go first.
	maxAccounts = 4096
)

// NewBudget returns a budget, or an error that names the bad field.
func NewBudget(config BudgetConfig) (*Budget, error) {
	if !(config.Ratio >= 0 && config.Ratio <= 5) {
		return nil, fmt.Errorf("retry: BudgetConfig.Ratio is %v, must be from 0 to 5, as in 0.1 for 10%%", config.Ratio)
	}
	if config.Floor < 0 {
		return nil, fmt.Errorf("retry: BudgetConfig.Floor is %d, must not be negative", config.Floor)
	}
	b := &Budget{ratio: cmp.Or(config.Ratio, 0.1), floor: float64(cmp.Or(config.Floor, 20))}
	b.accounts.Max, b.accounts.Worth = maxAccounts, (*account).worth
	return b, nil
}

// account is one key's budget. A call that needs no retry only counts itself.
type account struct {
	key          string
	begun, ended atomic.Uint64

	mu      sync.Mutex
	settled uint64    // the calls that have been credited
	earned  float64   // retries, from calls
	granted float64   // retries, from the floor
	last    time.Time // of the last retry asked for
}

func (b *Budget) account(key string) *account { return b.accounts.GetOr(key, b.add) }

func (b *Budget) add(key string) *account {
	a, _ := b.accounts.Add(key, &account{key: key})
	return a
}

func (a *account) worth() float64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	return -time.Since(a.last).Seconds()
}

// spend reports whether a retry is allowed. It comes out of both allowances, so
// that the budget is the larger of them and not their sum.
func (b *Budget) spend(a *account, now time.Time) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	// Little can be saved up, or an outage would start with a storm of retries.
	ended, begun := a.ended.Load(), a.begun.Load()
	most := b.floor + b.ratio*float64(begun-ended)
	a.earned = max(a.earned, min(a.earned+b.ratio*float64(begun-a.settled), most))
	a.granted = min(a.granted+b.floor*max(now.Sub(a.last).Seconds(), 0)/floorPeriod.Seconds(), b.floor)
	a.settled, a.last = begun, now

	const whole = 1 - 1e-9
	if a.earned < whole && a.granted < whole {
		return false
	}
	a.earned, a.granted = max(a.earned-1, -b.floor), max(a.granted-1, 0)
	return true
}
