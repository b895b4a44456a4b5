package guard

import (
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/scupper-go/scupper/internal/rpc"
)

var healthPaths = [...]string{
	"/health", "/healthz", "/healthcheck", "/live", "/livez", "/ready", "/readyz", "/startupz", "/health/live", "/health/ready",
	rpc.HealthCheck, rpc.HealthList, rpc.HealthWatch,
}

// HealthPath reports whether r is a GET or HEAD of a usual health path, or a call of gRPC's health service.
func HealthPath(r *http.Request) bool {
	path := r.URL.Path
	if rpc.IsHealthMethod(path) {
		return rpc.ProtocolOf(r) != rpc.None
	}
	return len(path) > 1 && (path[1] == 'h' || path[1] == 'l' || path[1] == 'r' || path[1] == 's') && slices.Contains(healthPaths[:], path) &&
		(r.Method == http.MethodGet || r.Method == http.MethodHead)
}

const (
	// probeInterval allows for several balancers that each probe every second or two.
	probeInterval = time.Second / 3

	// A query is rare in a probe, and is how a catch-all route is made to do much work.
	queryInterval, queryBurst = time.Second, 3

	// MaxProbeBody is more than any service's name in a gRPC health check needs.
	MaxProbeBody = 1 << 10

	// privateSenders is how many groups the private addresses are spread over.
	privateSenders = 16
)

// Probes bounds the requests for health paths that a guard exempts, since anyone can send them and a
// catch-all route may serve them. The rest are guarded like any other request.
//
// Each path has an allowance for each sort of sender, so a flood does not use up that of the real probes.
type Probes struct {
	mu      sync.Mutex
	spentTo map[prober]time.Time
}

type prober struct {
	path   int
	query  bool
	sender int
}

func proberOf(r *http.Request) prober {
	// A gRPC health check always has a body, which names the service.
	hasBody := r.ContentLength != 0 && (r.Method != http.MethodPost || r.ContentLength > MaxProbeBody)
	p := prober{path: slices.Index(healthPaths[:], r.URL.Path), query: r.URL.RawQuery != "" || hasBody}
	from, _ := netip.ParseAddrPort(r.RemoteAddr)
	switch addr := from.Addr().Unmap(); {
	case r.Header["X-Forwarded-For"] != nil || r.Header["Forwarded"] != nil || r.Header["X-Real-Ip"] != nil:
		p.sender = -1
	case addr.IsPrivate() || addr.IsLoopback() || addr.IsLinkLocalUnicast():
		p.sender = 1 + int(addr.As16()[15])%privateSenders
	}
	return p
}

// Allow reports whether a request for a [HealthPath] is within its allowance, of which so many may come at once.
func (p *Probes) Allow(r *http.Request, burst int) bool {
	who, interval, now := proberOf(r), probeInterval, time.Now()
	if who.query {
		interval, burst = queryInterval, queryBurst
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	spent := max(p.spentTo[who].Sub(now), 0) + interval
	if spent > time.Duration(burst)*interval {
		return false
	}
	if p.spentTo == nil {
		p.spentTo = map[prober]time.Time{}
	}
	p.spentTo[who] = now.Add(spent)
	return true
}

// Refund gives back what Allow took for a request that turned out to cost nothing.
func (p *Probes) Refund(r *http.Request) {
	if who := proberOf(r); !who.query {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.spentTo[who] = p.spentTo[who].Add(-probeInterval)
	}
}
