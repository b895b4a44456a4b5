package ratelimit

import (
	"context"
	"net/http"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/guard"
)

// conclude counts and reports a decision, and says whether to refuse. Without
// HTTP, w and r are nil.
func (l *Limiter) conclude(ctx context.Context, d *decision, shadow bool, w http.ResponseWriter, r *http.Request) (refuse bool) {
	kind, t := scupper.EventAdmitted, &d.enforced
	switch {
	case t.reason != 0 && !shadow:
		kind = scupper.EventRefused
	case t.reason != 0:
		kind = scupper.EventShadowRefused
	case d.shadowed.reason != 0:
		kind, t = scupper.EventShadowRefused, &d.shadowed
	case len(t.items) == 0:
		t = &d.shadowed
	}
	if kind == scupper.EventAdmitted {
		l.reportAdmission(ctx, d, t, w)
	} else {
		l.reportRefusal(ctx, d, kind, &t.refusal, w, r)
	}
	return kind == scupper.EventRefused
}

// reportAdmission names the rule with the fewest tokens left.
func (l *Limiter) reportAdmission(ctx context.Context, d *decision, t *tab, w http.ResponseWriter) {
	l.counts.Add(d.stripe, scupper.EventAdmitted)
	switch {
	case !l.base.Observed() && d.waited == 0:
	case len(t.items) == 0:
		l.base.Admissions.AddAfter(ctx, w, d.stripe, "", d.waited)
	default:
		it := &t.items[t.tightest()]
		it.rule.admissions.AddAfter(ctx, w, d.stripe, it.key, d.waited)
	}
}

func (l *Limiter) reportRefusal(ctx context.Context, d *decision, kind scupper.EventKind, t *refusal, w http.ResponseWriter, r *http.Request) {
	l.counts.Add(d.stripe, kind)
	event := scupper.Event{Kind: kind, Reason: t.reason, Key: t.refuser.key, Duration: t.retryAfter}
	if t.refuser.rule != nil {
		event.Rule, event.Threshold = t.refuser.rule.Name, t.refuser.plan.threshold
	}
	switch {
	case r == nil, !l.base.Observed():
	case l.route != nil:
		event.Route = l.routeOf(d, r)
	default:
		event.Route = guard.Route(w, r)
	}
	l.base.Report(ctx, w, event, d.waited)
}

func (t *tab) tightest() (index int) {
	for i := range t.results {
		if t.results[i].Remaining < t.results[index].Remaining {
			index = i
		}
	}
	return index
}

func (l *Limiter) rejection(t *refusal) scupper.Rejection {
	rej := scupper.Rejection{Guard: l.base.Name, Reason: t.reason, Status: t.reason.Status(), RetryAfter: t.retryAfter}
	if t.refuser.rule != nil {
		rej.Rule = t.refuser.rule.Name
	}
	return rej
}
