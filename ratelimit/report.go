package ratelimit

import (
	"net/http"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/guard"
)

// conclude counts and reports a decision, and says whether to refuse. Without
// HTTP, w and r are nil.
func (l *Limiter) conclude(d *decision, shadow bool, w http.ResponseWriter, r *http.Request) (refuse bool) {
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
	if l.plain == nil || d.queued || t.paidTo != l.buckets { // see plainRule
		l.counts.Add(d.stripe, kind)
	}
	if l.base.Observed() {
		l.emit(d, kind, t, w, r)
	}
	return kind == scupper.EventRefused
}

// emit names the rule that refused, or else the one with the fewest tokens left.
func (l *Limiter) emit(d *decision, kind scupper.EventKind, t *tab, w http.ResponseWriter, r *http.Request) {
	if kind == scupper.EventAdmitted {
		if len(t.items) == 0 {
			l.base.Admissions.Add(d.stripe, "")
		} else {
			it := &t.items[t.tightest()]
			it.rule.admissions.Add(d.stripe, it.key)
		}
		return
	}
	event := scupper.Event{Kind: kind, Reason: t.reason, Key: t.refuser.key, Duration: t.retryAfter}
	if t.refuser.rule != nil {
		event.Rule, event.Threshold = t.refuser.rule.Name, t.refuser.plan.threshold
	}
	switch {
	case r == nil:
	case l.route != nil:
		event.Route = l.routeOf(d, r)
	default:
		event.Route = guard.Route(w, r)
	}
	l.base.Emit(event)
}

func (t *tab) tightest() (index int) {
	for i := range t.results {
		if t.results[i].Remaining < t.results[index].Remaining {
			index = i
		}
	}
	return index
}

func (l *Limiter) rejection(t *tab) scupper.Rejection {
	rej := scupper.Rejection{Guard: l.base.Name, Reason: t.reason, Status: t.reason.Status(), RetryAfter: t.retryAfter}
	if t.refuser.rule != nil {
		rej.Rule = t.refuser.rule.Name
	}
	return rej
}
