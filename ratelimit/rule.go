package ratelimit

import (
	"cmp"
	"maps"
	"math"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/client"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/memo"
)

// maxPlans is how many limits besides its own a rule keeps ready to use.
const maxPlans = 256

// rule is a Rule at work.
type rule struct {
	Rule
	key        *memo.Func // nil without a Key
	admissions guard.Admissions

	blocks *blocks       // the limiter's
	source client.Source // of its keys as names for clients; Unknown if they are not

	own atomic.Pointer[plan]
	*ruleState
}

// ruleState is what a rule hands on to the one of its name that replaces it.
type ruleState struct {
	bucket string        // the name in the store of its own limit's buckets
	refill time.Duration // of the other limits that share those buckets

	others atomic.Pointer[map[Limit]*plan]
	quotas quotaCache
}

// newRule returns a rule that takes over from old, which may be nil. The limiter must be locked.
func (l *Limiter) newRule(config Rule, old *rule) *rule {
	r := &rule{Rule: config, key: memo.NewFunc(config.Key), blocks: &l.blocks, admissions: l.base.AdmissionsOf(config.Name)}
	switch {
	case r.Global || r.ChargeIf != nil:
	case r.Key != nil:
		r.source = client.Configured
	default:
		r.source = client.Peer
	}
	// Replicas must agree on the names in a Store, whichever rules each started with.
	if old != nil && (l.config.Store == nil || old.refill == r.Limit.refillTime()) {
		r.ruleState = old.ruleState
	} else {
		r.ruleState = &ruleState{bucket: l.bucketName(r.Name), refill: r.Limit.refillTime()}
		r.others.Store(new(map[Limit]*plan{}))
	}
	if r.checkUnit(l.overrides[r.Name]) != nil { // the override was for a rule that counted something else
		r.own.Store(r.newPlan(r.Limit))
		return r
	}
	r.own.Store(r.newPlan(cmp.Or(l.overrides[r.Name], r.Limit)))
	return r
}

// bucketName returns the name of a rule's buckets. In a private store one rule can do without,
// which spares its requests a hash. The limiter must be locked.
func (l *Limiter) bucketName(rule string) string {
	l.firstRule = cmp.Or(l.firstRule, rule)
	if l.config.Store == nil && rule == l.firstRule {
		return ""
	}
	return l.base.Name + ":" + rule
}

// plan is a valid limit with its texts made in advance.
type plan struct {
	Limit            // with Burst filled in
	bucket    string // its name in the store
	threshold string // for events
	policy    string
	count     string
}

func (r *rule) newPlan(limit Limit) *plan {
	p := &plan{Limit: limit, bucket: r.bucket, threshold: limit.String()}
	if limit.special == 0 {
		p.Burst = limit.burst()
		p.policy, p.count = policyHeaders(r.Name, limit)
	}
	return p
}

// planFor returns the plan for a limit, or the rule's own if it is not valid.
func (r *rule) planFor(limit Limit) *plan {
	if limit == (Limit{}) || limit.timed && r.checkUnit(limit) != nil {
		return r.own.Load()
	}
	known := r.others.Load()
	if p := (*known)[limit]; p != nil {
		return p
	}
	if limit.check() != nil {
		return r.own.Load()
	}
	// Limits that take as long to refill can share a bucket, and its level. With any
	// other, a key could run up a debt under the slow one and have the quick one
	// drain it.
	p := r.newPlan(limit)
	switch refill := limit.refillTime(); {
	case limit.name != "":
		p.bucket += ":" + strconv.Quote(limit.name)
	case refill != r.refill:
		p.bucket += ":" + refill.String()
	}
	if len(*known) < maxPlans {
		next := maps.Clone(*known)
		next[limit] = p
		r.others.CompareAndSwap(known, &next) // the loser's is added next time
	}
	return p
}

// fallbackFor returns one replica's share of a plan.
func (r *rule) fallbackFor(p *plan, replicas int) *plan {
	// A plan that is stricter than the rule's Fallback is not raised to it.
	if r.Fallback != (Limit{}) && r.Fallback.standsFor(p.Limit) && (p == r.own.Load() || r.Fallback.perSecond() <= p.perSecond()) {
		return r.planFor(r.Fallback)
	}
	share := Limit{Count: p.Count, Per: p.Per, Burst: max(1, p.Burst/replicas), timed: p.timed}
	if p.Count%replicas == 0 {
		share.Count /= replicas
	} else if p.Per < math.MaxInt64/time.Duration(replicas) {
		share.Per *= time.Duration(replicas)
	}
	if share.check() != nil { // a token would take over ten years
		share.Count, share.Per = p.Count, p.Per
	}
	return r.planFor(share.Named(p.name))
}

// reserveFor returns the tokens that a request must leave, for its priority and for the other
// clients. A full bucket always has room for the request.
func (it *item) reserveFor(priority scupper.Priority, cost int) int {
	// A client's part is held back from the tokens that requests of its priority compete for.
	share, contested := it.rule.Reserve, 1-it.rule.Reserve
	switch {
	case priority > scupper.PriorityNormal && share > 0:
		share, contested = 0, share
	case priority < scupper.PriorityNormal:
		share += contested * it.rule.Reserve
		contested = 1 - share
	}
	share += contested * it.holdBack
	return min(int(math.Ceil(share*float64(it.plan.Burst)-1e-9)), it.plan.Burst-cost)
}
