package ratelimit

import (
	"net/http"

	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/memo"
)

// rulesFor returns the rules of r's route. It also returns the route, if it had to work that out.
func (l *Limiter) rulesFor(set *ruleSet, known memo.View, r *http.Request) (_ *selection, route string) {
	set.audit.CheckOnce()
	if set.byRoute.Empty() {
		return set.byRoute.Unlisted(), ""
	}
	route = known.Get(l.route, r)
	return set.byRoute.Find(route, r.Method), route
}

// addRequest applies to d each of the rules that r falls under.
func (l *Limiter) addRequest(d *decision, rules []*rule, r *http.Request, defaultKey *memo.Func) {
	for _, rule := range rules {
		l.apply(d, rule, r, defaultKey)
	}
}

func (l *Limiter) apply(d *decision, rule *rule, r *http.Request, defaultKey *memo.Func) {
	if rule.When != nil && !rule.When(r) {
		return
	}
	plan, usual, key := rule.own.Load(), 1, ""
	if rule.LimitFor != nil {
		plan = rule.planFor(rule.LimitFor(r))
	}
	if rule.meters(plan) {
		usual = 0 // which stands for the default deposit
	}
	cost := usual
	if rule.Cost != nil {
		if cost = rule.Cost(r); cost < 0 {
			cost = usual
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
