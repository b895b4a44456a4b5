package degrade

import (
	"sync"

	"github.com/scupper-go/scupper/keyfunc"
)

// Cache keeps the last good responses of the routes or calls that it wraps, by URL. So
// two handlers that answer the same URL differently each need their own.
type Cache struct {
	ladder  *Ladder
	optedIn bool
	perUser bool
	user    keyfunc.Func

	mu      sync.Mutex
	flights map[flightKey]*flight
}

// Shared opts in routes whose responses are the same for everyone who can reach them.
// Put it inside any authentication. A request with a client certificate, or with a
// header whose name suggests a credential, shares only responses that say they are public.
func (l *Ladder) Shared() *Cache { return &Cache{ladder: l, optedIn: true} }

// PerUser opts in routes whose responses depend on who is asking, and keeps them
// apart by a key. Put it inside authentication, and key it by the verified identity.
// Nothing is kept under an unknown key, and a nil function knows none.
func (l *Ladder) PerUser(user keyfunc.Func) *Cache {
	l.hasUsers.Store(true)
	return &Cache{ladder: l, optedIn: true, perUser: true, user: user}
}
