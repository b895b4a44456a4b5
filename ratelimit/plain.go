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

// isPlain reports whether a rule is of the commonest kind, which takes one token from every request.
func (r *rule) isPlain() bool {
	return r.When == nil && r.LimitFor == nil && r.Cost == nil && r.ChargeIf == nil && r.Meter == "" && !r.Global && !r.Shadow && r.Reserve == 0
}

// servePlain serves a request that has one plain rule, in memory. It does without the tabs that
// several rules or a Store need, which saves a fifth of the time.
func (h *handler) servePlain(d *decision, rule *rule, w http.ResponseWriter, r *http.Request) {
	plan := rule.own.Load()
	if plan.timed {
		h.apply(d, rule, r, guard.Peer)
		h.respond(d, w, r)
		return
	}
	it := item{rule: rule, plan: plan, key: d.known.Get(cmp.Or(rule.key, guard.Peer), r)}
	d.name(rule, it.key)
	if it.plan.special != 0 || d.source == client.Unknown || h.base.Shadow() || h.blocks.any() && h.blocks.left(it.key) > 0 {
		d.add(rule, it.plan, it.key, 1)
		h.respond(d, w, r)
		return
	}
	var (
		charge = [1]store.Charge{{Name: it.plan.bucket, Key: it.key, Count: it.plan.Count, Per: it.plan.Per, Burst: it.plan.Burst, Cost: 1}}
		result [1]store.Result
	)
	admitted, _ := h.local.Charge(context.Background(), charge[:], result[:]) // fails only on a bad limit
	h.config.Headers.describe(w, &d.values, &it, &result[0])
	if !admitted {
		refusal := refusal{scupper.ReasonRateLimited, it, result[0].Wait}
		h.reportRefusal(r.Context(), d, scupper.EventRefused, &refusal, w, r)
		d.releaseUnused()
		rej := h.rejection(&refusal)
		h.base.Refuse(w, r, &rej)
		return
	}
	h.counts.Add(d.stripe, scupper.EventAdmitted)
	rule.admissions.Add(r.Context(), d.stripe, it.key)
	ctx := h.introduce(d, w, r)
	d.releaseUnused()
	h.keeper.serve(ctx, w, r)
}
