package ratelimit

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/memo"
	"github.com/scupper-go/scupper/store"
)

// Limiter applies rate limits. It is safe for concurrent use, owns no goroutine while
// idle and needs no closing. With a Store, see [Limiter.Flush].
type Limiter struct {
	base   *guard.Base
	config Config
	route  *memo.Func // nil without Config.Route

	rules     atomic.Pointer[ruleSet]
	changing  sync.Mutex       // is held to change the rules, and guards the next three
	overrides map[string]Limit // from SetLimit, by rule
	retired   map[string]*rule // the removed rules that had LimitFor, whose buckets' names depend on their state
	firstRule string           // the name of the first rule that it ever had

	buckets store.Buckets
	local   *store.Memory // the buckets if there is no Store, else the fallback
	shares  shares
	lines   lines
	pauses  pauses
	blocks  blocks
	lots    lots
	refunds refunds
	overdue overdue

	outage *guard.Outage
	counts guard.Counts
}

// New returns a limiter, or an error that names the bad field.
func New(config Config) (*Limiter, error) {
	if len(config.Rules) == 0 {
		return nil, errors.New("ratelimit: Config.Rules is empty")
	}
	l, err := newLimiter("ratelimit", config)
	if err != nil {
		return nil, fmt.Errorf("ratelimit: %w", err)
	}
	return l, nil
}

func newLimiter(kind string, config Config) (*Limiter, error) {
	base, err := guard.New(kind, config.Name, config.Store != nil, config.Options)
	if err != nil {
		return nil, err
	}
	if err := config.check(); err != nil {
		return nil, err
	}
	config.MaxWait = cmp.Or(config.MaxWait, defaultMaxWait)
	l := &Limiter{base: base, config: config, route: memo.NewFunc(config.Route), buckets: config.Store}
	l.overrides, l.retired = map[string]Limit{}, map[string]*rule{}
	l.rules.Store(new(ruleSet))
	if _, err := l.setRules(config.Rules); err != nil {
		return nil, fmt.Errorf("Config.%w", err)
	}
	if l.local, err = store.NewMemory(store.MemoryConfig{}); err != nil {
		return nil, err
	}
	if l.buckets == nil {
		l.buckets = l.local
	}
	fleet, _ := config.Store.(store.Fleet)
	l.outage = guard.NewOutage(base, fleet, config.Replicas)
	l.flushOnClose()
	return l, nil
}

// CheckRoutes returns an error that names the nearest route, for each pattern in a rule's Routes
// that the router lacks. Call it once the routes are in. The first request makes the same check,
// and logs the error.
func (l *Limiter) CheckRoutes() error { return l.rules.Load().audit.Check() }

// SetShadow switches shadow mode for the whole limiter.
func (l *Limiter) SetShadow(on bool) { l.base.SetShadow(on) }

// Stats describes a [Limiter]. The counts are since it was made.
type Stats struct {
	Name   string
	Shadow bool

	// Each decision counts as one of these.
	Admitted, Refused, ShadowRefused uint64

	// Limits is each rule's Limit or, if SetLimit has overridden that, the limit in force, by name.
	Limits map[string]Limit

	// StoreErrors counts the calls to the Store that failed. InFallback is true from
	// such a failure until a call succeeds a second or more after the last.
	StoreErrors uint64
	InFallback  bool

	// Keys is the number of buckets in this process's memory, and Evictions counts those
	// dropped at the cap while still in debt. With a Store, they are the fallback's.
	Keys      int
	Evictions uint64

	// RouteError is the text of the error from the last check of the routes, or empty.
	RouteError string
}

// Stats returns the limiter's current figures.
func (l *Limiter) Stats() Stats {
	memory, set := l.local.Stats(), l.rules.Load()
	stats := Stats{
		Name: l.base.Name, Shadow: l.base.Shadow(), Limits: make(map[string]Limit, len(set.byName)),
		StoreErrors: l.outage.Errors(), InFallback: l.outage.Active(), Keys: memory.Keys, Evictions: memory.Evictions,
		RouteError: set.audit.Problem(),
	}
	stats.Admitted, stats.Refused, stats.ShadowRefused = l.counts.Totals()
	for name, r := range set.byName {
		stats.Limits[name] = r.own.Load().Limit
	}
	return stats
}
