package ratelimit

import (
	"cmp"
	"fmt"

	"github.com/scupper-go/scupper/internal/client"
	"github.com/scupper-go/scupper/internal/gcra"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/memo"
	"github.com/scupper-go/scupper/internal/route"
	"github.com/scupper-go/scupper/store"
)

// Limiter applies rate limits. It is safe for concurrent use, owns no goroutine
// and needs no closing.
type Limiter struct {
	base   *guard.Base
	config Config
	route  *memo.Func // nil without Config.Route

	rules      map[string]*rule
	everywhere []*rule // those with no Routes
	routed     route.Index[*rule]
	audit      route.Audit
	plain      *rule

	buckets store.Buckets
	local   *store.Memory // the buckets if there is no Store, else the fallback
	shares  shares
	lines   lines
	pauses  pauses
	blocks  blocks

	outage *guard.Outage
	counts guard.Counts
}

// New returns a limiter, or an error that names the bad field.
func New(config Config) (*Limiter, error) {
	l, err := newLimiter(config)
	if err != nil {
		return nil, fmt.Errorf("ratelimit: %w", err)
	}
	return l, nil
}

func newLimiter(config Config) (*Limiter, error) {
	base, err := guard.New("ratelimit", config.Name, config.Store != nil, config.Options)
	if err != nil {
		return nil, err
	}
	if err := config.check(); err != nil {
		return nil, err
	}
	config.MaxWait = cmp.Or(config.MaxWait, defaultMaxWait)
	l := &Limiter{
		base: base, config: config, route: memo.NewFunc(config.Route),
		rules: map[string]*rule{}, routed: route.Index[*rule]{}, buckets: config.Store,
	}
	l.audit.Guard, l.audit.Router = base.Name, config.Route
	for i := range config.Rules {
		if err := l.addRule(config.Rules[i]); err != nil {
			return nil, fmt.Errorf("Config.Rules[%d].%w", i, err)
		}
	}
	most := len(l.everywhere)
	for _, rules := range l.routed {
		most = max(most, len(l.everywhere)+len(rules))
	}
	if most > gcra.MaxCharges {
		return nil, fmt.Errorf("Config.Rules has %d rules for one route, must have at most %d", most, gcra.MaxCharges)
	}
	if l.local, err = store.NewMemory(store.MemoryConfig{}); err != nil {
		return nil, err
	}
	if l.buckets == nil {
		l.buckets = l.local
	}
	l.plain = l.plainRule()
	fleet, _ := config.Store.(store.Fleet)
	l.outage = guard.NewOutage(base, fleet, config.Replicas)
	return l, nil
}

func (l *Limiter) addRule(config Rule) error {
	config.Name = cmp.Or(config.Name, l.base.Name)
	if l.rules[config.Name] != nil {
		return fmt.Errorf("Name %q is used twice", config.Name)
	}
	r := &rule{Rule: config, key: memo.NewFunc(config.Key), blocks: &l.blocks, admissions: l.base.AdmissionsOf(config.Name)}
	switch {
	case r.Global || r.ChargeIf != nil:
	case r.Key != nil:
		r.source = client.Configured
	default:
		r.source = client.Peer
	}
	if l.config.Store != nil || len(l.config.Rules) > 1 { // alone in its store, it needs no name
		r.bucket = l.base.Name + ":" + config.Name
	}
	r.own.Store(r.newPlan(config.Limit))
	r.others.Store(&map[Limit]*plan{})
	l.rules[r.Name] = r
	if len(r.Routes) == 0 {
		l.everywhere = append(l.everywhere, r)
	}
	for i, pattern := range r.Routes {
		if err := l.routed.Add(pattern, r); err != nil {
			return fmt.Errorf("Routes[%d]: %w", i, err)
		}
		l.audit.Add(fmt.Sprintf("ratelimit: Routes[%d] of rule %q", i, r.Name), pattern)
	}
	return nil
}

// rule returns the named rule. The name may be empty if there is only one.
func (l *Limiter) rule(name string) (*rule, error) {
	if name == "" && len(l.rules) == 1 {
		for name = range l.rules {
			break
		}
	}
	if r := l.rules[name]; r != nil {
		return r, nil
	}
	return nil, fmt.Errorf("ratelimit: %s has no rule named %.80q", l.base.Name, name)
}

// SetLimit changes the named rule's Limit in this process. At its next request
// each bucket is as full as it would have been, as a share of its burst, and from
// then on refills at the new rate. The name may be empty if there is only one rule.
func (l *Limiter) SetLimit(rule string, limit Limit) error {
	r, err := l.rule(rule)
	if err != nil {
		return err
	}
	if err := limit.check(); err != nil {
		return fmt.Errorf("ratelimit: Limit.%w", err)
	}
	r.own.Store(r.newPlan(limit))
	return nil
}

// CheckRoutes returns an error that names the nearest route, for each pattern in a rule's Routes
// that the router lacks. Call it once the routes are in. The first request makes the same check,
// and logs the error.
func (l *Limiter) CheckRoutes() error { return l.audit.Check() }

// SetShadow switches shadow mode for the whole limiter.
func (l *Limiter) SetShadow(on bool) { l.base.SetShadow(on) }

// Stats describes a [Limiter]. The counts are since it was made.
type Stats struct {
	Name   string
	Shadow bool

	// Each decision counts as one of these.
	Admitted, Refused, ShadowRefused uint64

	// Limits is each rule's Limit, by name.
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
	memory := l.local.Stats()
	stats := Stats{
		Name: l.base.Name, Shadow: l.base.Shadow(), Limits: make(map[string]Limit, len(l.rules)),
		StoreErrors: l.outage.Errors(), InFallback: l.outage.Active(), Keys: memory.Keys, Evictions: memory.Evictions,
		RouteError: l.audit.Problem(),
	}
	stats.Admitted, stats.Refused, stats.ShadowRefused = l.counts.Totals()
	if l.plain != nil {
		stats.Admitted += memory.Paid
	}
	for name, r := range l.rules {
		stats.Limits[name] = r.own.Load().Limit
	}
	return stats
}
