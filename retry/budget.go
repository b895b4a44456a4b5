package retry

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scupper-go/scupper/internal/evict"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/usage"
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
// The client that asks for most retries cannot use up the others'.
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
	settled uint64      // the calls that have been credited
	last    time.Time   // of the last retry asked for
	askers  usage.Tally // of the retries asked for

	// Every retry comes out of all, and those of any client but the greediest come out of
	// others too. The greediest is held to the first, and the rest to the second.
	all, others allowance
}

// allowance is the retries that may be made.
type allowance struct {
	earned  float64 // from calls
	granted float64 // from the floor
}

// askEvery is how often a call reads its client though it may need no retry. Guards further
// out name clients only once somebody asks.
const askEvery = 64

func (b *Budget) account(key string) *account { return b.accounts.GetOr(key, b.add) }

func (b *Budget) add(key string) *account {
	key = guard.Bounded(key)
	a, _ := b.accounts.Add(key, &account{key: key})
	return a
}

func (a *account) worth() float64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	return -time.Since(a.last).Seconds()
}

// spend reports whether a client is allowed a retry.
func (b *Budget) spend(a *account, who string, now time.Time) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	b.credit(a, now)
	greediest := a.ask(who)
	if greediest && a.all.empty() || !greediest && a.others.empty() {
		return false
	}
	a.all.take(b.floor)
	if !greediest {
		a.others.take(b.floor)
	}
	return true
}

// credit adds what calls and time have brought since the last retry asked for.
func (b *Budget) credit(a *account, now time.Time) {
	// Little can be saved up, or an outage would start with a storm of retries.
	ended, begun := a.ended.Load(), a.begun.Load()
	most := b.floor + b.ratio*float64(begun-ended)
	for _, l := range []*allowance{&a.all, &a.others} {
		l.earned = max(l.earned, min(l.earned+b.ratio*float64(begun-a.settled), most))
		l.granted = min(l.granted+b.floor*max(now.Sub(a.last).Seconds(), 0)/floorPeriod.Seconds(), b.floor)
	}
	a.settled, a.last = begun, now
}

func (l *allowance) empty() bool {
	const whole = 1 - 1e-9
	return l.earned < whole && l.granted < whole
}

// take charges a retry to both parts, so that the allowance is the larger of them and not their sum.
func (l *allowance) take(floor float64) {
	l.earned, l.granted = max(l.earned-1, -floor), max(l.granted-1, 0)
}

var seed = maphash.MakeSeed()

// ask notes a client's request for a retry, and reports whether no other has lately made a whole one more.
func (a *account) ask(who string) (greediest bool) {
	const remembered = 16 // few, so that a client that turns greedy is soon found
	if a.askers.Total() >= remembered {
		a.askers.Halve(1)
	}
	client := maphash.String(seed, who)
	a.askers.Add(client, 1)
	return a.askers.Most()-a.askers.Of(client) < 1
}
