package ratelimit

import (
	"cmp"
	"context"
	"net/http"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/client"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/store"
)

// plainRule returns the limiter's rule if it is of the commonest kind: one rule,
// in memory, that takes one token from every request. Its store then counts the
// admissions, under a lock that they take anyway.
func (l *Limiter) plainRule() *rule {
	if len(l.rules) != 1 || len(l.everywhere) != 1 || l.config.Store != nil {
		return nil
	}
	r := l.everywhere[0]
	if r.When != nil || r.LimitFor != nil || r.Cost != nil || r.ChargeIf != nil || r.Global || r.Shadow || r.Reserve > 0 {
		return nil
	}
	return r
}

// admitPlain admits a request under a plain rule without filling the tab that several
// rules or a Store need, which saves a fifth of the time. If it reports false it has
// added the rule to d, and the request takes the general path.
func (l *Limiter) admitPlain(d *decision, w http.ResponseWriter, r *http.Request) bool {
	it := item{rule: l.plain, plan: l.plain.own.Load(), key: d.known.Get(cmp.Or(l.plain.key, guard.Peer), r)}
	d.name(it.rule, it.key)
	if it.plan.special != 0 || d.source == client.Unknown || l.base.Shadow() || l.blocks.until.Load() != nil && l.blocks.left(it.key) > 0 {
		d.add(it.rule, it.plan, it.key, 1)
		return false
	}
	var (
		charge [1]store.Charge
		result [1]store.Result
	)
	it.fill(&charge[0], 1, scupper.PriorityNormal)
	if ok, _ := l.local.Charge(context.Background(), charge[:], result[:]); !ok {
		t := &d.enforced
		t.items, t.charges, t.results = append(t.items, it), append(t.charges, charge[0]), append(t.results, result[0])
		t.refuse(it, scupper.ReasonRateLimited, result[0].Wait)
		return false
	}
	it.rule.admissions.Add(d.stripe, it.key)
	l.config.Headers.describe(w, &d.values, &it, &result[0])
	return true
}
