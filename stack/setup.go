package stack

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/bulkhead"
	"github.com/scupper-go/scupper/internal/route"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/shed"
	"github.com/scupper-go/scupper/stack/policy"
)

// setup is a policy in the form that requests read. It does not change once it is in force.
type setup struct {
	policy   *policy.Policy
	resolved *policy.Resolved
	key      keyfunc.Func
	router   keyfunc.Func  // nil if none is known
	patterns route.Matcher // empty without Config.RoutesFromPolicy

	priorities *shed.Priorities

	service *endpoint              // for the routes that the policy does not list
	routes  route.Index[*endpoint] // a nil value marks the login route
	table   *route.Table[choice]
	probes  http.Handler // serves health probes
	all     []*endpoint  // the service first

	caps     map[string]capacity           // by the name of the bulkhead
	hostCaps map[string]*bulkhead.Bulkhead // by the policy's name for the host

	// These say whether any route or plan has the setting.
	limits, userLimits, timeouts, copies, ranks, expectsUsers bool
}

// endpoint is the settings of a route, and the guards that carry them out.
type endpoint struct {
	policy.Settings
	pattern  string
	bulkhead *bulkhead.Bulkhead // nil without a cap
	user     *expectation       // nil unless the route has a setting of its own that needs Stack.User

	handler, loginHandler http.Handler // nil before Wrap
}

// limitsPath reports whether the policy sets a limit on this very path, and not on a wildcard that covers it.
func (e *endpoint) limitsPath(path string) bool {
	return e.OwnLimit && e.Limit != ratelimit.Limit{} && strings.HasSuffix(e.pattern, path)
}

// newSetup works out a policy that has passed its check. It changes no guard.
func (s *Stack) newSetup(p *policy.Policy) (*setup, error) {
	u := &setup{policy: p, resolved: p.Resolve(), routes: route.Index[*endpoint]{}}
	var err error
	proxies := *cmp.Or(p.Clients, new(keyfunc.Proxies))
	if u.key, err = keyfunc.ClientIP(proxies); err != nil {
		return nil, err
	}
	if u.priorities, err = shed.NewPriorities(shed.PrioritiesConfig{Trusted: p.TrustPriority, Proxies: proxies, Secret: s.config.PrioritySecret}); err != nil {
		return nil, err
	}
	u.service = &endpoint{Settings: u.resolved.Service}
	u.all = []*endpoint{u.service}
	for pattern, settings := range u.resolved.Routes {
		e := &endpoint{Settings: settings, pattern: pattern, user: s.expectUser(pattern, p.Routes[pattern])}
		if err := u.routes.Add(pattern, e); err != nil {
			return nil, err
		}
		u.all = append(u.all, e)
	}
	if p.Login != nil {
		if err := u.routes.Add(p.Login.Route, nil); err != nil {
			return nil, err
		}
	}
	if s.config.RoutesFromPolicy {
		u.patterns = route.NewMatcher(patternsOf(p))
	}
	u.table = route.NewTable(u.routes, func(method string, matches []route.Entry[*endpoint]) choice {
		e, login := choose(matches, method)
		return choice{cmp.Or(e, u.service), login}
	})
	u.noteWhatIsUsed()
	return u, s.findBulkheads(u)
}

func (u *setup) noteWhatIsUsed() {
	for _, e := range u.all {
		u.limits = u.limits || e.Limit != ratelimit.Limit{}
		u.userLimits = u.userLimits || e.UserLimit != ratelimit.Limit{}
		u.timeouts = u.timeouts || e.Timeout > 0
		u.copies = u.copies || e.Stale != policy.StaleOff
		u.expectsUsers = u.expectsUsers || e.user != nil
	}
	for _, plan := range u.resolved.Plans {
		u.userLimits = u.userLimits || plan.Limit != ratelimit.Limit{}
		u.ranks = u.ranks || plan.Priority != scupper.PriorityNormal
	}
}

// loginSettings returns the settings of the login route.
func (u *setup) loginSettings() policy.Settings {
	pattern := strings.TrimSpace(u.policy.Login.Route)
	for _, entry := range u.routes.Find(pattern) {
		if entry.Value == nil {
			return u.find(pattern, cmp.Or(entry.Method, http.MethodPost)).Settings
		}
	}
	return u.service.Settings
}

// choice is what applies to a request's route and method.
type choice struct {
	*endpoint
	login bool
}

func (u *setup) find(pattern, method string) choice {
	if u.table.Empty() {
		return u.table.Unlisted()
	}
	return u.table.Find(pattern, method)
}

// choose picks among the entries for one path: the method's own, or else GET's for a HEAD,
// or else the one for any method.
func choose(entries []route.Entry[*endpoint], method string) (e *endpoint, login bool) {
	best := ""
	for _, entry := range entries {
		switch {
		case !entry.Matches(method):
		case entry.Value == nil:
			login = true
		case best == "" || entry.Method == method:
			e, best = entry.Value, entry.Method
		}
	}
	return e, login
}
