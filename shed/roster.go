package shed

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scupper-go/scupper/internal/overload"
	"github.com/scupper-go/scupper/store"
)

const (
	// exchangeInterval is how often regulars are exchanged with the store, while there is traffic.
	exchangeInterval = 2 * time.Second

	// exchangeTimeout ends an exchange with a store that has no timeout of its own.
	exchangeTimeout = 10 * time.Second

	// warningLife is how long an overload is made known to replicas that start. It outlasts a restart.
	warningLife = 30 * time.Second

	// maxPages bounds the calls of one exchange, in each direction.
	maxPages = store.MaxRoster / store.RosterPage
)

// roster is a shedder's place in the list of regulars that replicas share.
type roster struct {
	planned, wanted atomic.Bool // an exchange is due, and another after it

	mu     sync.Mutex // held for an exchange
	joined bool       // it has looked for a warning
	cursor int64
	unsent []uint64
}

// planExchange has regulars exchanged after a delay, unless that is planned already.
func (s *Shedder) planExchange(delay time.Duration) {
	switch {
	case s.config.Store == nil:
	case s.roster.planned.Swap(true):
		s.roster.wanted.Store(true)
	default:
		time.AfterFunc(delay, s.exchange)
	}
}

func (s *Shedder) exchange() {
	ctx, cancel := context.WithTimeout(context.Background(), exchangeTimeout)
	defer cancel()
	s.roster.mu.Lock()
	defer s.roster.mu.Unlock()

	// A store reports its own failures, and the next exchange takes up where this one stopped.
	for _, step := range []func(context.Context) error{s.heedWarning, s.readRoster, s.writeRoster} {
		if step(ctx) != nil {
			break
		}
	}
	s.roster.planned.Store(false)
	if s.roster.wanted.Swap(false) { // the latest visitors were not yet regulars
		s.planExchange(exchangeInterval)
	}
}

func (s *Shedder) regularsName() string { return s.base.Name + ":regulars" }
func (s *Shedder) warningName() string  { return s.base.Name + ":overloaded" }

// heedWarning holds strangers back from the start, if a replica has lately been overloaded.
func (s *Shedder) heedWarning(ctx context.Context) error {
	if s.roster.joined {
		return nil
	}
	warnings, _, err := s.config.Store.Enrolled(ctx, s.warningName(), 0)
	s.roster.joined = err == nil
	if len(warnings) > 0 {
		s.core.Forewarn(s.lock())
		s.unlock()
	}
	return err
}

func (s *Shedder) readRoster(ctx context.Context) error {
	for range maxPages {
		regulars, next, err := s.config.Store.Enrolled(ctx, s.regularsName(), s.roster.cursor)
		if err != nil {
			return err
		}
		s.core.Welcome(s.now(), regulars)
		s.roster.cursor = next
		if len(regulars) < store.RosterPage {
			break
		}
	}
	return nil
}

func (s *Shedder) writeRoster(ctx context.Context) error {
	r := &s.roster
	r.unsent = append(r.unsent, s.core.Unshared(s.now(), store.MaxRoster-len(r.unsent))...)
	for len(r.unsent) > 0 {
		page := r.unsent[:min(len(r.unsent), store.RosterPage)]
		if err := s.config.Store.Enrol(ctx, s.regularsName(), page, overload.RegularLife); err != nil {
			return err
		}
		r.unsent = r.unsent[len(page):]
	}
	r.unsent = nil

	overloaded := s.core.Overloaded(s.lock())
	s.unlock()
	if overloaded {
		return s.config.Store.Enrol(ctx, s.warningName(), []uint64{0}, warningLife)
	}
	return nil
}
