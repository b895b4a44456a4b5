package stack

import (
	"net"
	"net/http"
	"sync/atomic"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/header"
	"github.com/scupper-go/scupper/stack/policy"
)

// Transport guards the calls that go through next, or through [http.DefaultTransport] if
// next is nil. Each host has the timeout, retries, breaker and cap that the policy gives it,
// and is told how much of the caller's deadline is left. It suits a reverse proxy too.
func (s *Stack) Transport(next http.RoundTripper) http.RoundTripper {
	if s.hasCalls.CompareAndSwap(false, true) {
		if err := s.console.Add(s.retrier, s.breaker); err != nil {
			s.logger.Error("scupper: the console cannot show outgoing calls", "error", err)
		}
	}
	var linked atomic.Pointer[hostChains]
	return guard.NewTransport(next, func(next http.RoundTripper, r *http.Request) (*http.Response, error) {
		u, chains := s.current.Load(), linked.Load()
		if chains == nil || chains.setup != u {
			chains = s.linkHosts(u, next)
			linked.Store(chains)
		}
		return chains.byHost[u.hostOf(r)].RoundTrip(header.WithPriority(r, "")) // a proxy's call may hold its client's
	})
}

// hostChains are one transport's guards under one policy.
type hostChains struct {
	setup  *setup
	byHost map[string]http.RoundTripper
}

func (s *Stack) linkHosts(u *setup, next http.RoundTripper) *hostChains {
	chains := &hostChains{u, map[string]http.RoundTripper{}}
	for name, host := range u.resolved.Hosts {
		chain := next
		if host.SendPriority {
			chain = u.priorities.Transport(chain)
		}
		if compartment := u.hostCaps[name]; compartment != nil {
			chain = compartment.Transport(chain)
		}
		if host.Breaker {
			chain = s.breaker.Transport(chain)
		}
		chain = s.callDeadlines.Transport(chain)
		if host.Attempts > 1 {
			chain = s.retrier.Transport(chain)
		}
		if host.Timeout > 0 && !s.options.Shadow {
			chain = timed{chain, host.Timeout}
		}
		chains.byHost[name] = chain
	}
	return chains
}

// hostOf returns the name of the policy's entry for a call.
func (u *setup) hostOf(r *http.Request) string {
	switch {
	case len(u.resolved.Hosts) == 1:
		return policy.DefaultHost
	case r.URL.Port() != "":
		return u.resolved.Host(r.URL.Host)
	case r.URL.Scheme == "https":
		return u.resolved.Host(net.JoinHostPort(r.URL.Hostname(), "443"))
	}
	return u.resolved.Host(net.JoinHostPort(r.URL.Hostname(), "80"))
}

func (s *Stack) attemptsFor(r *http.Request) int {
	u := s.current.Load()
	return u.resolved.Hosts[u.hostOf(r)].Attempts
}

// outgoing returns the options of the guards on outgoing calls.
func (s *Stack) outgoing() scupper.Options {
	return scupper.Options{Shadow: s.options.Shadow, Observer: s.observer}
}
