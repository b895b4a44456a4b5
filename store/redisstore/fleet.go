package redisstore

import (
	"context"
	"crypto/rand"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scupper-go/scupper/internal/redispipe"
	"github.com/scupper-go/scupper/store"
)

const (
	// beatInterval is how often a replica announces itself and counts the others.
	beatInterval = time.Second

	// memberLife is how long a replica that crashed is still counted.
	memberLife = 10 * time.Second

	// countsKept lets the count outlast a restart of Redis, after which the
	// replicas come back one by one.
	countsKept = 3
)

// fleet is this store's membership of groups. Each group is a pool of leases.
type fleet struct {
	member string
	groups sync.Map // name to *group
	joined chan struct{}
}

type group struct {
	replicas atomic.Int64

	// These belong to the background goroutine.
	nextBeat time.Duration
	beats    int
	counts   [countsKept]int
}

func newFleet() fleet { return fleet{member: rand.Text(), joined: make(chan struct{}, 1)} }

// Replicas implements [store.Fleet]. It counts the open stores with this prefix
// that have asked about the group. If Redis fails before it has ever given a count,
// the result is a guess: 10 at first, 5 after a minute and 2 after five.
func (s *Store) Replicas(name string) int {
	found, ok := s.fleet.groups.Load(name)
	if !ok {
		found, _ = s.fleet.groups.LoadOrStore(name, new(group))
		select {
		case s.fleet.joined <- struct{}{}:
		default:
		}
	}
	count := int(found.(*group).replicas.Load())
	if count == 0 && s.pipe.Outage() != nil {
		return guessReplicas(s.now())
	}
	return max(1, count)
}

// Counted reports whether Redis has ever given the size of a group, so that
// [Store.Replicas] is not a guess.
func (s *Store) Counted(name string) bool {
	found, ok := s.fleet.groups.Load(name)
	return ok && found.(*group).replicas.Load() > 0
}

// guessReplicas returns the size of fleet assumed by a process of some age that has
// never been counted. It starts high, because a fleet that starts together has all of
// its bursts to spend at once. It falls, so that a long outage does not hold a
// lone service to a tenth of its limits.
func guessReplicas(age time.Duration) int {
	switch {
	case age < time.Minute:
		return 10
	case age < 5*time.Minute:
		return 5
	default:
		return 2
	}
}

// beat renews the memberships that are due. A failure keeps the last count.
func (s *Store) beat(ctx context.Context) {
	for name, found := range s.fleet.groups.Range {
		g := found.(*group)
		if s.now() < g.nextBeat {
			continue
		}
		if pool, err := s.membership(ctx, "hold", name.(string)); err == nil {
			g.nextBeat = s.now() + beatInterval - pollInterval/2
			g.counts[g.beats%countsKept] = pool.InUse
			g.beats++
			g.replicas.Store(int64(slices.Max(g.counts[:])))
		}
	}
}

func (s *Store) leaveGroups() {
	for name := range s.fleet.groups.Range {
		_, _ = s.membership(context.Background(), "release", name.(string)) // or else it expires
	}
}

func (s *Store) membership(ctx context.Context, action, name string) (store.Occupancy, error) {
	keys := []string{s.key(fleetKey, name, name)}
	return occupancy(s.pipe.Run(ctx, leasesScript, keys, action, s.fleet.member, math.MaxInt32, redispipe.Milliseconds(memberLife)))
}
