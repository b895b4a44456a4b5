package stack

import (
	"net/http"
	"sync/atomic"
	"time"

	"github.com/scupper-go/scupper/internal/listener"
	"github.com/scupper-go/scupper/internal/route"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/stack/policy"
)

// bodyPatience is how long an upload may pause. It outlasts a phone's change of network.
const bodyPatience = 20 * time.Second

// watchBodies ends uploads that make no progress.
func (s *Stack) watchBodies(router keyfunc.Func, next http.Handler) http.Handler {
	var cached atomic.Pointer[patiences]
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength != 0 {
			table := cached.Load()
			if p := s.policy(); table == nil || table.policy != p {
				table = newPatiences(p)
				cached.Store(table)
			}
			r = listener.WatchBody(r, table.of(router, r))
		}
		next.ServeHTTP(w, r)
	})
}

// patiences holds how long a policy lets each route's uploads pause. Zero means for ever.
type patiences struct {
	policy  *policy.Policy
	service time.Duration
	routes  route.Index[time.Duration]
	differ  bool // some route is unlike the service, so a request's route is worth finding
}

func newPatiences(p *policy.Policy) *patiences {
	resolved := p.Resolve()
	table := &patiences{policy: p, service: patienceOf(resolved.Service), routes: route.Index[time.Duration]{}}
	for pattern, settings := range resolved.Routes {
		_ = table.routes.Add(pattern, patienceOf(settings)) // the policy has been checked
		table.differ = table.differ || patienceOf(settings) != table.service
	}
	return table
}

func patienceOf(settings policy.Settings) time.Duration {
	if settings.Stream {
		return 0
	}
	return max(bodyPatience, settings.Timeout)
}

func (t *patiences) of(router keyfunc.Func, r *http.Request) time.Duration {
	patience := t.service
	if !t.differ || router == nil {
		return patience
	}
	for _, entry := range t.routes.Find(router(r)) {
		if entry.Method == r.Method {
			return entry.Value
		}
		if entry.Matches(r.Method) {
			patience = entry.Value
		}
	}
	return patience
}
