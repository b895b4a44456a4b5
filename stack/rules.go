package stack

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/scupper-go/scupper/internal/route"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/shed"
)

// defaultRule names the limit that routes share if they have none of their own.
const defaultRule = "default"

// addressRules returns the rules of the limiter by address.
func (u *setup) addressRules(key keyfunc.Func) []ratelimit.Rule {
	rules := []ratelimit.Rule{u.service.rule(key, u.service.Limit)}
	for e, when := range u.apart(func(e *endpoint) bool { return e.OwnLimit }) {
		rule := e.rule(key, e.Limit)
		rule.When = when
		rules = append(rules, rule)
	}
	return rules
}

// userRules returns the rules of the limiter by user.
func (u *setup) userRules() []ratelimit.Rule {
	rules := []ratelimit.Rule{u.service.rule(userName, u.service.UserLimit)}
	planLimit := func(r *http.Request) ratelimit.Limit {
		plan := userOf(r).plan
		return u.resolved.Plans[plan].Limit.Named(plan)
	}
	if len(u.resolved.Plans) > maxPlanRules {
		rules[0].LimitFor = planLimit
	} else {
		rules[0].When = func(r *http.Request) bool { return planLimit(r) == ratelimit.Limit{} }
		rules = append(rules, u.planRules()...)
	}
	for e, when := range u.apart(func(e *endpoint) bool { return e.OwnUserLimit }) {
		rule := e.rule(userName, e.UserLimit)
		rule.When = when
		if !e.OwnUserLimit {
			rule.LimitFor = planLimit
		}
		rules = append(rules, rule)
	}
	return rules
}

// maxPlanRules is how many plans may have a rule each. A request is tried against all of them.
const maxPlanRules = 32

// planRules gives each plan's limit a rule, which keeps its buckets whatever the limit becomes.
func (u *setup) planRules() (rules []ratelimit.Rule) {
	for name, plan := range u.resolved.Plans {
		if plan.Limit != (ratelimit.Limit{}) {
			rule := u.service.rule(userName, plan.Limit)
			rule.Name, rule.When = safeName("plan "+name), func(r *http.Request) bool { return userOf(r).plan == name }
			rules = append(rules, rule)
		}
	}
	return rules
}

func (e *endpoint) rule(key keyfunc.Func, limit ratelimit.Limit) ratelimit.Rule {
	rule := ratelimit.Rule{Name: defaultRule, Default: true, Key: key, Limit: cmp.Or(limit, ratelimit.Unlimited), Shadow: e.Shadow, HotKeys: e.HotKeys}
	if e.pattern != "" {
		rule.Name, rule.Default, rule.Routes = safeName(e.pattern), false, []string{e.pattern}
	}
	return rule
}

// apart returns the routes that the service's rule cannot serve. Where entries for one path
// overlap, each has a condition that holds only for the requests that it is chosen for.
func (u *setup) apart(hasOwn func(*endpoint) bool) map[*endpoint]func(*http.Request) bool {
	differs := func(e *endpoint) bool { return e != nil && (hasOwn(e) || e.Shadow != u.service.Shadow) }
	found := map[*endpoint]func(*http.Request) bool{}
	for _, entries := range u.routes {
		for _, entry := range entries {
			e := entry.Value
			covered := slices.ContainsFunc(entries, func(o route.Entry[*endpoint]) bool { return differs(o.Value) && o.Matches(cmp.Or(entry.Method, "*")) })
			if e == nil || !covered {
				continue
			}
			found[e] = nil
			if len(entries) > 1 {
				found[e] = func(r *http.Request) bool {
					chosen, _ := choose(entries, r.Method)
					return chosen == e
				}
			}
		}
	}
	return found
}

// budgets returns the service's time budget and those of the routes, which are none if
// the service's will do for every route that has a timeout.
func (u *setup) budgets() (service shed.Budget, routes map[string]shed.Budget) {
	service = u.service.budget()
	if !slices.ContainsFunc(u.all, func(e *endpoint) bool { return e.Timeout != 0 && e.budget() != service }) {
		return service, nil
	}
	routes = map[string]shed.Budget{}
	for _, e := range u.all[1:] {
		routes[e.pattern] = e.budget()
	}
	return service, routes
}

func (e *endpoint) budget() shed.Budget {
	return shed.Budget{Timeout: cmp.Or(e.Timeout, shed.NoDeadline), Shadow: e.Shadow}
}
