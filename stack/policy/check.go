package policy

import (
	"cmp"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/gcra"
	"github.com/scupper-go/scupper/internal/route"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/ratelimit"
)

// maxAttempts is far more than any call should make.
const maxAttempts = 100

// top is the whole policy.
var top *field

// Check returns an error that names each bad field, one to a line. [Load] and [Parse]
// have already made this check.
func (p *Policy) Check() error {
	ps := &problems{source: p.source}
	ps.checkPolicy(p)
	return ps.err()
}

// CheckRoutes returns an error for each route of the policy that the router lacks, with the
// nearest one that it has. Call it once the routes are in. The router is a function such as
// [keyfunc.Route]; one that cannot list its routes passes.
func (p *Policy) CheckRoutes(router keyfunc.Func) error {
	ps := &problems{source: p.source}
	check := route.Checker(router)
	checkRoute := func(at *field, pattern string) {
		if ps.full() {
			return
		}
		if router == nil {
			ps.add(at, "needs a router, and there is none")
		} else if err := check(pattern); err != nil {
			ps.add(at, "%v", err)
		}
	}
	if p.Login != nil {
		checkRoute(top.key("login").key("route"), p.Login.Route)
	}
	for _, pattern := range slices.Sorted(maps.Keys(p.Routes)) {
		checkRoute(top.key("routes").entry(pattern), pattern)
	}
	return ps.err()
}

func (ps *problems) checkPolicy(p *Policy) {
	if p.Clients != nil {
		ps.checkClients(top.key("clients"), *p.Clients)
	}
	ps.checkSettings(top, p, Route{
		Limit: p.Limit, UserLimit: p.UserLimit, Timeout: p.Timeout,
		Priority: &p.Priority, Concurrency: p.Concurrency, Stale: p.Stale,
	})
	if slices.ContainsFunc(p.TrustPriority, func(network netip.Prefix) bool { return !network.IsValid() }) {
		ps.add(top.key("trust_priority"), "holds a prefix that is not valid")
	}
	checkEntries(ps, top.key("plans"), p.Plans, planNaming, func(at *field, plan Plan) {
		ps.checkLimit(at.key("limit"), plan.Limit)
		ps.checkPriority(at.key("priority"), plan.Priority)
	})
	checkEntries(ps, top.key("routes"), p.Routes, routeNaming, func(at *field, r Route) {
		ps.checkSettings(at, p, r)
		ps.checkCopies(at, r)
		if r.HotKeys != nil && cmp.Or(r.Limit, r.UserLimit) == (ratelimit.Limit{}) {
			ps.add(at.key("hot_keys"), "is for a route's own limit or user_limit, and it has neither; for the service's limits, set it at the top")
		}
	})
	if p.Login != nil {
		ps.needClients(top.key("login"), p)
		ps.checkLogin(top.key("login"), p.Login)
	}
	checkEntries(ps, top.key("hosts"), p.Hosts, hostNaming, ps.checkHost)
}

// checkEntries checks the names in a map, and passes each entry to check.
func checkEntries[T any](ps *problems, at *field, entries map[string]T, names naming, check func(*field, T)) {
	first := make(map[string]string, len(entries))
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if ps.full() {
			return
		}
		_, id, err := names.read(name)
		switch {
		case err != nil:
			ps.add(at.entry(name), "%v", err)
		case first[id] != "":
			ps.add(at.entry(name), "is a duplicate of %q", first[id])
		default:
			first[id] = name
		}
		check(at.entry(name), entries[name])
	}
}

func (ps *problems) checkClients(at *field, proxies keyfunc.Proxies) {
	_, err := keyfunc.ClientIP(proxies)
	if err == nil || ps.unread[at.String()] {
		return
	}
	message := strings.TrimPrefix(err.Error(), "keyfunc: Proxies.")
	for _, key := range []string{"header", "trusted", "hops", "ipv6_prefix"} {
		if rest, found := strings.CutPrefix(message, goName(key)); found {
			at, message = at.key(key), strings.TrimSpace(rest)
			break
		}
	}
	ps.add(at, "%s", message)
}

// needClients notes a limit by address in a policy that does not say where addresses come
// from. Behind a proxy, all clients would share its one bucket.
func (ps *problems) needClients(at *field, p *Policy) {
	if p.Clients != nil {
		return
	}
	advice := `add "clients: direct", or behind a proxy "clients: {header: X-Forwarded-For, trusted: [10.0.0.0/8]}" with its network`
	if ps.source == nil {
		advice = "set Clients, to &keyfunc.Proxies{} if they connect directly"
	}
	ps.addAt(ps.source.line(at), at, "limits by address, but nothing says where addresses come from; %s", advice)
}

// checkSettings checks what the service and a route have in common.
func (ps *problems) checkSettings(at *field, p *Policy, r Route) {
	ps.checkLimit(at.key("limit"), r.Limit)
	if isBucket(r.Limit) {
		ps.needClients(at.key("limit"), p)
	}
	ps.checkLimit(at.key("user_limit"), r.UserLimit)
	ps.checkTimeout(at.key("timeout"), r.Timeout)
	ps.checkPriority(at.key("priority"), valueOr(r.Priority, scupper.PriorityNormal))
	ps.checkConcurrency(at.key("concurrency"), r.Concurrency)
	if r.Stale != "" && !slices.Contains(staleNames, string(r.Stale)) {
		ps.add(at.key("stale"), "%.60q is unknown; %s", r.Stale, suggest(string(r.Stale), staleNames...))
	}
}

// checkCopies notes a route that asks for stale copies and can have none.
func (ps *problems) checkCopies(at *field, r Route) {
	if r.Stale != StaleShared && r.Stale != StaleUser {
		return
	}
	if valueOr(r.Stream, false) {
		ps.add(at.key("stale"), "a stream has no stale copies")
	}
	if name, _ := route.ParseName(at.name); !slices.Contains([]string{"", http.MethodGet, http.MethodHead}, name.Method) {
		ps.add(at.key("stale"), "only GET and HEAD have stale copies")
	}
}

func (ps *problems) checkLogin(at *field, login *Login) {
	if login.Route == "" {
		ps.add(at.key("route"), `is required, as in "POST /login"`)
	} else if _, _, err := naming(routeNaming).read(login.Route); err != nil {
		ps.add(at.key("route"), "%v", err)
	}
	if slices.Contains(strings.Split(strings.TrimSpace(login.Account), "."), "") {
		ps.add(at.key("account"), `must name the form or JSON field that holds the account, as in "email" or "user.email"`)
	}
	if len(login.Failures) == 0 {
		ps.add(at.key("failures"), "must list the statuses of a failed login, such as 401")
	}
	ps.checkStatuses(at.key("failures"), login.Failures)
	ps.checkStatuses(at.key("successes"), login.Successes)
	for _, status := range login.Successes {
		if slices.Contains(login.Failures, status) {
			ps.add(at.key("successes"), "%d is one of the failures too; answer a wrong password with a status of its own, such as 401", status)
		}
	}
	ps.checkLimit(at.key("per_account"), login.PerAccount)
	ps.checkLimit(at.key("per_address"), login.PerAddress)
}

func (ps *problems) checkStatuses(at *field, statuses []int) {
	for _, status := range statuses {
		if status < 200 || status > 599 {
			ps.add(at, "%d is not a status from 200 to 599", status)
		}
	}
}

func (ps *problems) checkHost(at *field, host Host) {
	ps.checkTimeout(at.key("timeout"), host.Timeout)
	ps.checkConcurrency(at.key("concurrency"), host.Concurrency)
	if host.Attempts < 0 || host.Attempts > maxAttempts {
		ps.add(at.key("attempts"), "is %d, must be 1 to %d", host.Attempts, maxAttempts)
	}
}

func isBucket(limit ratelimit.Limit) bool {
	return limit != ratelimit.Limit{} && limit != ratelimit.Unlimited && limit != ratelimit.DenyAll
}

func (ps *problems) checkLimit(at *field, limit ratelimit.Limit) {
	if !isBucket(limit) {
		return
	}
	if err := gcra.Check(limit.Count, limit.Per, cmp.Or(limit.Burst, limit.Count)); err != nil {
		ps.add(at, "%v", err)
	}
}

func (ps *problems) checkTimeout(at *field, timeout time.Duration) {
	if timeout < time.Millisecond && timeout != 0 && timeout != Off {
		ps.add(at, "is %v, must be at least 1ms, or off", timeout)
	}
}

func (ps *problems) checkConcurrency(at *field, concurrency int) {
	if concurrency < Off {
		ps.add(at, "is %d, must be at least 1, or off", concurrency)
	}
}

func (ps *problems) checkPriority(at *field, priority scupper.Priority) {
	if priority < scupper.PriorityBackground || priority > scupper.PriorityCritical {
		ps.add(at, "is %d, must be PriorityBackground to PriorityCritical", int(priority))
	}
}
