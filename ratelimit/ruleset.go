package ratelimit

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/scupper-go/scupper/internal/gcra"
	"github.com/scupper-go/scupper/internal/route"
)

// ruleSet is a limiter's rules at one time. A request is decided under one set from start to end.
type ruleSet struct {
	byName   map[string]*rule
	unrouted []*rule // those with no Routes
	byRoute  *route.Table[*selection]
	audit    route.Audit
}

// selection is the rules of one route and method.
type selection struct {
	rules []*rule
	plain *rule // the only rule, if it can take the quick path
}

// SetRules replaces the limiter's rules, which may be none. After an error nothing has changed.
//
// Buckets belong to a rule's name. So a rule keeps them when it changes, and finds them again if
// it is removed and put back. Blocks, counts and the limits from [Limiter.SetLimit] stay too.
func (l *Limiter) SetRules(rules []Rule) error {
	if _, err := l.setRules(rules); err != nil {
		return fmt.Errorf("ratelimit: SetRules: %w", err)
	}
	return nil
}

func (l *Limiter) setRules(rules []Rule) (*ruleSet, error) {
	l.changing.Lock()
	defer l.changing.Unlock()
	old := l.rules.Load()
	set, err := l.newRuleSet(rules, old)
	if err != nil {
		return nil, err
	}
	for name, r := range old.byName {
		if r.LimitFor != nil && set.byName[name] == nil {
			l.retired[name] = r
		}
	}
	set.audit.Follow(&old.audit)
	l.rules.Store(set)
	return set, nil
}

func (l *Limiter) newRuleSet(rules []Rule, old *ruleSet) (*ruleSet, error) {
	set, routed := &ruleSet{byName: make(map[string]*rule, len(rules))}, route.Index[*rule]{}
	set.audit.Guard, set.audit.Router = l.base.Name, l.config.Route
	for i, config := range rules {
		if err := config.check(&l.config, len(rules) == 1); err != nil {
			return nil, fmt.Errorf("Rules[%d].%w", i, err)
		}
		config.Name = cmp.Or(config.Name, l.base.Name)
		if err := set.add(l.newRule(config, cmp.Or(old.byName[config.Name], l.retired[config.Name])), routed); err != nil {
			return nil, fmt.Errorf("Rules[%d].%w", i, err)
		}
	}
	most := 0
	set.byRoute = route.NewTable(routed, func(_ string, listed []route.Entry[*rule]) *selection {
		s := &selection{rules: set.rulesWith(listed)}
		if len(s.rules) == 1 && l.config.Store == nil && s.rules[0].isPlain() {
			s.plain = s.rules[0]
		}
		most = max(most, len(s.rules))
		return s
	})
	if most > gcra.MaxCharges {
		return nil, fmt.Errorf("Rules has %d rules for one route, must have at most %d", most, gcra.MaxCharges)
	}
	return set, nil
}

func (s *ruleSet) add(r *rule, routed route.Index[*rule]) error {
	if s.byName[r.Name] != nil {
		return fmt.Errorf("Name %q is used twice", r.Name)
	}
	s.byName[r.Name] = r
	if len(r.Routes) == 0 {
		s.unrouted = append(s.unrouted, r)
	}
	for i, pattern := range r.Routes {
		if err := routed.Add(pattern, r); err != nil {
			return fmt.Errorf("Routes[%d]: %w", i, err)
		}
		s.audit.Add(fmt.Sprintf("ratelimit: Routes[%d] of rule %q", i, r.Name), pattern)
	}
	return nil
}

// rulesWith returns all the rules of a route, given those that list it.
func (s *ruleSet) rulesWith(listed []route.Entry[*rule]) []*rule {
	rules := slices.DeleteFunc(slices.Clone(s.unrouted), func(r *rule) bool { return r.Default && len(listed) > 0 })
	for _, entry := range listed {
		rules = append(rules, entry.Value)
	}
	return slices.Compact(rules) // a rule may list the route twice
}

// rule returns the named rule. The name may be empty if there is only one.
func (l *Limiter) rule(set *ruleSet, name string) (*rule, error) {
	if r := set.byName[set.nameOf(name)]; r != nil {
		return r, nil
	}
	return nil, fmt.Errorf("ratelimit: %s has no rule named %.80q", l.base.Name, name)
}

// nameOf returns the name of the only rule in place of an empty one.
func (s *ruleSet) nameOf(name string) string {
	if name == "" && len(s.byName) == 1 {
		for only := range s.byName {
			return only
		}
	}
	return name
}

// SetLimit overrides the named rule's Limit in this process, until [Limiter.RestoreLimit] and
// whatever [Limiter.SetRules] does meanwhile. At its next request each bucket is as full as it
// would have been, as a share of its burst, and from then on refills at the new rate. The name
// may be empty if there is only one rule.
func (l *Limiter) SetLimit(rule string, limit Limit) error {
	l.changing.Lock()
	defer l.changing.Unlock()
	r, err := l.rule(l.rules.Load(), rule)
	if err != nil {
		return err
	}
	if err := limit.check(); err != nil {
		return fmt.Errorf("ratelimit: Limit.%w", err)
	}
	if err := r.checkUnit(limit); err != nil {
		return fmt.Errorf("ratelimit: Limit %w", err)
	}
	l.overrides[r.Name] = limit
	r.own.Store(r.newPlan(limit))
	return nil
}

// RestoreLimit undoes [Limiter.SetLimit]. The rule goes back to the Limit that it has in the
// latest rules. If it has been removed, it will have its own Limit when it is put back.
func (l *Limiter) RestoreLimit(rule string) {
	l.changing.Lock()
	defer l.changing.Unlock()
	set := l.rules.Load()
	delete(l.overrides, set.nameOf(rule))
	if r := set.byName[set.nameOf(rule)]; r != nil {
		r.own.Store(r.newPlan(r.Limit))
	}
}
