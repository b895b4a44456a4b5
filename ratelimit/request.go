package ratelimit

import (
	"net/http"

	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/memo"
)

// addRequest applies to d every rule that r falls under.
func (l *Limiter) addRequest(d *decision, r *http.Request, defaultKey *memo.Func) {
	for _, rule := range l.everywhere {
		l.apply(d, rule, r, defaultKey)
	}
	if len(l.routed) == 0 {
		return
	}
	l.audit.CheckOnce()
	var last *rule // a rule may list the route twice
	for _, entry := range l.routed.Find(l.routeOf(d, r)) {
		if entry.Matches(r.Method) && entry.Value != last {
			last = entry.Value
			l.apply(d, last, r, defaultKey)
		}
	}
}

func (l *Limiter) apply(d *decision, rule *rule, r *http.Request, defaultKey *memo.Func) {
	if rule.When != nil && !rule.When(r) {
		return
	}
	plan, cost, key := rule.own.Load(), 1, ""
	if rule.LimitFor != nil {
		plan = rule.planFor(rule.LimitFor(r))
	}
	if rule.Cost != nil {
		if cost = rule.Cost(r); cost < 0 {
			cost = 1
		}
	}
	if rule.key != nil {
		key = d.known.Get(rule.key, r)
	} else if !rule.Global {
		key = d.known.Get(defaultKey, r)
	}
	if rule.Reserve > 0 {
		d.priority = guard.Priority(l.config.Priority, r)
	}
	d.name(rule, key)
	d.add(rule, plan, key, cost)
}

// routeOf returns r's route, which it works out once. The limiter must have a Route.
func (l *Limiter) routeOf(d *decision, r *http.Request) string {
	if d.route == "" {
		d.route = d.known.Get(l.route, r)
	}
	return d.route
}
