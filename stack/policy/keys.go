package policy

import (
	"go.yaml.in/yaml/v4"

	"github.com/scupper-go/scupper/keyfunc"
)

func policyKeys(p *Policy) []key {
	return []key{
		{"clients", func(r *reader, at *field, node *yaml.Node) {
			p.Clients = &keyfunc.Proxies{}
			r.clients(at, node, p.Clients)
		}},
		{"limit", scalar(&p.Limit, parseLimit)},
		{"user_limit", scalar(&p.UserLimit, parseLimit)},
		{"timeout", scalar(&p.Timeout, parseTimeout)},
		{"priority", scalar(&p.Priority, parsePriority)},
		{"trust_priority", list(&p.TrustPriority, parseNetworks)},
		{"concurrency", scalar(&p.Concurrency, parseCount(Off))},
		{"stale", scalar(&p.Stale, parseStale)},
		{"stream", scalar(&p.Stream, parseBool)},
		{"shadow", scalar(&p.Shadow, parseBool)},
		{"hot_keys", scalar(&p.HotKeys, parseBool)},
		{"plans", entries(&p.Plans, planNaming, planKeys)},
		{"routes", entries(&p.Routes, routeNaming, routeKeys)},
		{"login", func(r *reader, at *field, node *yaml.Node) {
			p.Login = &Login{}
			r.fields(at, node, loginKeys(p.Login))
		}},
		{"hosts", entries(&p.Hosts, hostNaming, hostKeys)},
	}
}

// clients reads the word "direct", or the description of the proxies.
func (r *reader) clients(at *field, node *yaml.Node, proxies *keyfunc.Proxies) {
	switch {
	case node.Kind == yaml.MappingNode && len(node.Content) > 0:
		r.fields(at, node, clientsKeys(proxies))
	case fold(node.Value) != "direct":
		r.fail(node, at, `want "direct", or the proxies as in {header: X-Forwarded-For, trusted: [10.0.0.0/8]}, not %s`, describe(node))
	}
}

func clientsKeys(p *keyfunc.Proxies) []key {
	return []key{
		{"header", scalar(&p.Header, parseText)},
		{"trusted", list(&p.Trusted, parseNetworks)},
		{"hops", scalar(&p.Hops, parseWhole)},
		{"unix", scalar(&p.Unix, parseBool)},
		{"ipv6_prefix", scalar(&p.IPv6Prefix, parseWhole)},
	}
}

func planKeys(p *Plan) []key {
	return []key{
		{"limit", scalar(&p.Limit, parseLimit)},
		{"priority", scalar(&p.Priority, parsePriority)},
	}
}

func routeKeys(r *Route) []key {
	return []key{
		{"limit", scalar(&r.Limit, parseLimit)},
		{"user_limit", scalar(&r.UserLimit, parseLimit)},
		{"timeout", scalar(&r.Timeout, parseTimeout)},
		{"priority", scalar(&r.Priority, optional(parsePriority))},
		{"concurrency", scalar(&r.Concurrency, parseCount(Off))},
		{"stale", scalar(&r.Stale, parseStale)},
		{"stream", scalar(&r.Stream, optional(parseBool))},
		{"shadow", scalar(&r.Shadow, optional(parseBool))},
		{"hot_keys", scalar(&r.HotKeys, optional(parseBool))},
	}
}

func loginKeys(l *Login) []key {
	return []key{
		{"route", scalar(&l.Route, parseRoute)},
		{"account", scalar(&l.Account, parseText)},
		{"failures", list(&l.Failures, parseStatuses)},
		{"successes", list(&l.Successes, parseStatuses)},
		{"per_account", scalar(&l.PerAccount, parseLimit)},
		{"per_address", scalar(&l.PerAddress, parseLimit)},
	}
}

func hostKeys(h *Host) []key {
	return []key{
		{"timeout", scalar(&h.Timeout, parseTimeout)},
		{"attempts", scalar(&h.Attempts, parseCount(1))},
		{"concurrency", scalar(&h.Concurrency, parseCount(Off))},
		{"breaker", scalar(&h.Breaker, optional(parseBool))},
		{"send_priority", scalar(&h.SendPriority, optional(parseBool))},
	}
}
