package policy

import (
	"cmp"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/ratelimit"
)

// Resolved is a policy with everything that is inherited filled in. It is safe for
// concurrent use.
type Resolved struct {
	// Service applies to the routes that are not in Routes.
	Service Settings

	// Routes has the keys of Policy.Routes.
	Routes map[string]Settings

	// Plans has its names in lower case.
	Plans map[string]Plan

	// Hosts has its names in lower case, and always holds [DefaultHost].
	Hosts map[string]HostSettings
}

// Settings are what applies to a route. A zero limit, timeout or concurrency means none.
type Settings struct {
	Limit, UserLimit ratelimit.Limit
	Timeout          time.Duration
	Priority         scupper.Priority
	Concurrency      int
	Stale            Stale // never empty
	Stream, Shadow   bool
	HotKeys          bool

	// These report whether the route sets the value itself, perhaps to none. If it
	// does not, it shares the service's buckets or cap.
	OwnLimit, OwnUserLimit, OwnConcurrency bool
}

// HostSettings are what applies to a host. A zero timeout or concurrency means none.
type HostSettings struct {
	Timeout     time.Duration
	Attempts    int // at least 1
	Concurrency int
	Breaker     bool

	SendPriority bool
}

// hostDefaults have no cap, since a gateway may send all of its traffic to one host.
var hostDefaults = HostSettings{Attempts: 3, Breaker: true}

// Resolve works out the settings of each route and host of a policy that has passed
// [Policy.Check].
func (p *Policy) Resolve() *Resolved {
	service := Settings{
		Limit: limitOrNone(p.Limit), UserLimit: limitOrNone(p.UserLimit),
		Timeout: max(p.Timeout, 0), Priority: p.Priority, Concurrency: max(p.Concurrency, 0),
		Stale: cmp.Or(p.Stale, StaleOff), Stream: p.Stream, Shadow: p.Shadow, HotKeys: p.HotKeys,
	}
	r := &Resolved{
		Service: Route{}.inherit(service),
		Routes:  make(map[string]Settings, len(p.Routes)),
		Plans:   make(map[string]Plan, len(p.Plans)),
		Hosts:   map[string]HostSettings{DefaultHost: hostDefaults},
	}
	for pattern, route := range p.Routes {
		r.Routes[pattern] = route.inherit(service)
	}
	for name, plan := range p.Plans {
		r.Plans[planName(name)] = plan
	}
	for name, host := range p.Hosts {
		if hostName(name) == DefaultHost {
			r.Hosts[DefaultHost] = host.inherit(hostDefaults)
		}
	}
	for name, host := range p.Hosts {
		r.Hosts[hostName(name)] = host.inherit(r.Hosts[DefaultHost])
	}
	return r
}

// Plan returns the plan with a name in any letter case, or the zero Plan.
func (r *Resolved) Plan(name string) Plan { return r.Plans[planName(name)] }

// Host returns the key of Hosts that applies to a URL's host: the entry with its
// port, or else the one without a port, or else [DefaultHost]. To match an entry
// with port 80 or 443, pass the port even if the URL leaves it out.
func (r *Resolved) Host(hostport string) string {
	name := hostName(hostport)
	if _, listed := r.Hosts[name]; listed {
		return name
	}
	name, _ = splitHost(name)
	if _, listed := r.Hosts[name]; listed {
		return name
	}
	return DefaultHost
}

func (r Route) inherit(service Settings) Settings {
	stream := valueOr(r.Stream, service.Stream)
	if stream {
		service.Timeout, service.Stale = 0, StaleOff
	}
	return Settings{
		Limit:       limitOrNone(cmp.Or(r.Limit, service.Limit)),
		UserLimit:   limitOrNone(cmp.Or(r.UserLimit, service.UserLimit)),
		Timeout:     max(cmp.Or(r.Timeout, service.Timeout), 0),
		Priority:    valueOr(r.Priority, service.Priority),
		Concurrency: max(cmp.Or(r.Concurrency, service.Concurrency), 0),
		Stale:       cmp.Or(r.Stale, service.Stale),
		Stream:      stream,
		Shadow:      valueOr(r.Shadow, service.Shadow),
		HotKeys:     valueOr(r.HotKeys, service.HotKeys),

		OwnLimit:       r.Limit != ratelimit.Limit{},
		OwnUserLimit:   r.UserLimit != ratelimit.Limit{},
		OwnConcurrency: r.Concurrency != 0,
	}
}

func (h Host) inherit(base HostSettings) HostSettings {
	return HostSettings{
		Timeout:     max(cmp.Or(h.Timeout, base.Timeout), 0),
		Attempts:    cmp.Or(h.Attempts, base.Attempts),
		Concurrency: max(cmp.Or(h.Concurrency, base.Concurrency), 0),
		Breaker:     valueOr(h.Breaker, base.Breaker),

		SendPriority: valueOr(h.SendPriority, base.SendPriority),
	}
}

func valueOr[T any](own *T, inherited T) T {
	if own != nil {
		return *own
	}
	return inherited
}

func limitOrNone(limit ratelimit.Limit) ratelimit.Limit {
	if limit == ratelimit.Unlimited {
		return ratelimit.Limit{}
	}
	return limit
}
