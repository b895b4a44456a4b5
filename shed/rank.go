package shed

import (
	"hash/maphash"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/clock"
	"github.com/scupper-go/scupper/internal/evict"
	"github.com/scupper-go/scupper/internal/guard"
)

// Rank returns a middleware, to go after authentication, that ranks a request by
// who sent it: paying customers above anonymous ones, say.
//
// The request has been admitted by then, and is not counted again. If it was of
// normal priority, the new one goes in its context. [Shedder.Handler] remembers it for 15
// minutes: a later request of normal priority is given it at the door, if it has
// the same key and the same Authorization, Cookie and X-API-Key headers. So a flood
// is still refused before authentication, and a made-up credential ranks as normal.
func (s *Shedder) Rank(priority func(*http.Request) scupper.Priority) func(http.Handler) http.Handler {
	s.ranks.used.Store(true)
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			p := priority(r)
			if identity, ok := r.Context().Value(identityKey{s}).(uint64); ok {
				s.ranks.of(identity).remember(identity, p)
			}
			if p != scupper.PriorityNormal && scupper.PriorityFrom(r.Context()) == scupper.PriorityNormal {
				guard.ServeWith(scupper.WithPriority(r.Context(), p), next, w, r)
			} else {
				next.ServeHTTP(w, r)
			}
		})
	}
}

// importance numbers the priorities from zero.
func importance(p scupper.Priority) int {
	return int(min(max(p, scupper.PriorityBackground), scupper.PriorityCritical) - scupper.PriorityBackground)
}

// identityKey finds a request's identity in its context. It is taken at the door, since
// authentication may remove the credentials.
type identityKey struct{ *Shedder }

// identity hashes what a client presents.
func (s *Shedder) identity(key string, r *http.Request) uint64 {
	presented := [4]string{key}
	for i, name := range [...]string{"Authorization", "Cookie", "X-Api-Key"} {
		if values := r.Header[name]; len(values) > 0 {
			presented[i+1] = values[0]
		}
	}
	return maphash.Comparable(s.seed, presented)
}

const (
	rankLife = 15 * time.Minute

	// The table holds 65,536 identities.
	rankShards, ranksPerShard = 64, 1024
)

// ranks remembers the identities whose priority is not normal. It costs nothing
// unless Rank is used.
type ranks struct {
	used   atomic.Bool
	shards [rankShards]rankShard
}

func (t *ranks) of(id uint64) *rankShard { return &t.shards[id%rankShards] }

type rankShard struct {
	_    [48]byte // keeps neighbouring locks out of one cache line
	mu   sync.Mutex
	byID map[uint64]rank
}

type rank struct {
	priority scupper.Priority
	until    time.Duration // on the shared clock
}

func (t *rankShard) remember(id uint64, p scupper.Priority) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.byID, id)
	if p == scupper.PriorityNormal {
		return
	}
	now := clock.Now()
	if t.byID == nil {
		t.byID = map[uint64]rank{}
	} else if len(t.byID) >= ranksPerShard { // the lowest go first, so that a flood of them cannot displace the highest
		evict.Cheapest(t.byID, func(r rank) float64 {
			left := max(r.until-now, 0)
			return min(float64(left), 1)*float64(importance(r.priority)+1) + float64(left)/float64(rankLife)
		})
	}
	t.byID[id] = rank{p, now + rankLife}
}

func (t *rankShard) recall(id uint64) scupper.Priority {
	t.mu.Lock()
	defer t.mu.Unlock()
	if r, ok := t.byID[id]; ok && r.until > clock.Now() {
		return r.priority
	}
	return scupper.PriorityNormal
}
