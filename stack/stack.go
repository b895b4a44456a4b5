package stack

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/admin"
	"github.com/scupper-go/scupper/breaker"
	"github.com/scupper-go/scupper/degrade"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/retry"
	"github.com/scupper-go/scupper/shed"
	"github.com/scupper-go/scupper/stack/policy"
	"github.com/scupper-go/scupper/store"
)

// Stack is the guards of one service. It is safe for concurrent use.
type Stack struct {
	config   Config
	logger   *slog.Logger
	observer scupper.Observer
	options  scupper.Options // of the guards on incoming requests

	// Every guard is given these two values, so that they share one call of each.
	key, route keyfunc.Func

	tunable
	console       *admin.Console
	drainer       *shed.Drainer
	callDeadlines *shed.Deadlines // for outgoing calls
	shedder       *shed.Shedder
	ladder        *degrade.Ladder
	retrier       *retry.Retrier
	breaker       *breaker.Breaker

	// These cost something once they exist, so they are made when first needed.
	sharedCopies, userCopies func() *degrade.Cache
	rank                     func() middleware

	current    atomic.Pointer[setup]
	hasStreams atomic.Bool // some policy has had a stream
	hasUsers   atomic.Bool // User has been called
	hasCalls   atomic.Bool // Transport has been called

	servers     atomic.Int32 // how many have handlers that lie outside the guards
	unconfirmed atomic.Int32 // those of them that have yet to lead a request to the guards

	stopWatching func()
	events       *guard.Base // reports on the policy file
	invalid      bool        // the file was refused; only its watcher uses this

	mu        sync.Mutex              // held while the setup is replaced
	front     *front                  // nil before Wrap
	bulkheads map[string]*compartment // by name, including those of earlier policies
	shown     map[admin.Guard]bool    // the guards that the policy has put on the console
}

type middleware = func(http.Handler) http.Handler

// New returns a stack, or an error that names the bad field or line. Call Close when
// done with it.
func New(config Config) (*Stack, error) {
	if err := config.check(); err != nil {
		return nil, fmt.Errorf("stack: %w", err)
	}
	s := &Stack{config: config, logger: cmp.Or(config.Logger, slog.Default()), stopWatching: func() {}, bulkheads: map[string]*compartment{}}
	var err error
	if s.console, err = admin.New(admin.Config{Store: config.Store, Logger: s.logger, Authorize: config.Authorize}); err != nil {
		return nil, fmt.Errorf("stack: %w", err)
	}
	s.observer = scupper.Observers(config.Metrics, s.console, scupper.LogObserver(s.logger), config.Options.Observer)
	s.options = config.Options
	s.options.Observer = s.observer
	s.key = func(r *http.Request) string { return s.current.Load().key(r) }
	s.route = s.routeOf
	if err := s.makeGuards(); err != nil {
		return nil, errors.Join(fmt.Errorf("stack: %w", err), s.Close())
	}
	if err := s.loadPolicy(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// makeGuards makes the guards that last as long as the stack, whatever its policy.
func (s *Stack) makeGuards() error {
	var errs [8]error
	regulars, _ := s.config.Store.(store.Rosters)
	orStale := s.options
	orStale.Reject = s.rejectOrServeStale
	s.current.Store(&setup{key: keyfunc.Peer()})

	s.drainer, errs[0] = shed.NewDrainer(shed.DrainerConfig{Name: s.name("drain"), Options: s.options, Delay: s.config.DrainDelay, Stream: s.isStream})
	s.shedder, errs[1] = shed.New(shed.Config{Name: s.name("shed"), Options: orStale, Key: s.key, Route: s.route, Store: regulars})
	s.ladder, errs[2] = degrade.New(degrade.Config{
		Name: s.name("degrade"), Options: s.options, Store: s.config.Store, MaxAuto: s.config.MaxAuto, Signals: s.signals(), Critical: isLogin,
	})
	s.retrier, errs[3] = retry.New(retry.Config{Name: s.name("retry"), Options: s.outgoing(), AttemptsFor: s.attemptsFor})
	s.breaker, errs[4] = breaker.New(breaker.Config{Name: s.name("breaker"), Options: s.outgoing()})
	s.callDeadlines, errs[5] = shed.NewDeadlines(shed.DeadlinesConfig{Name: s.name("deadline"), Options: s.outgoing()})
	s.tunable, errs[6] = s.newTunable(s.options, s.config.Store)
	s.events, errs[7] = guard.New("policy", s.name("policy"), false, s.options)
	if err := cmp.Or(errs[:]...); err != nil {
		return err
	}
	s.sharedCopies = sync.OnceValue(s.ladder.Shared)
	s.userCopies = sync.OnceValue(func() *degrade.Cache { return s.ladder.PerUser(userName) })
	s.rank = sync.OnceValue(func() middleware { return s.shedder.Rank(userPriority) })
	return s.console.Add(s.drainer, s.shedder, s.ladder)
}

// signals returns the ladder's reasons to raise its level.
func (s *Stack) signals() []degrade.Signal {
	if s.config.MaxAuto == degrade.LevelNormal {
		return nil
	}
	return append(slices.Clone(s.config.Signals),
		degrade.ErrorRate(0.5, 10*time.Second),
		degrade.When(func() bool { return s.shedder.Stats().Pressure > 0.5 }, time.Minute))
}

// policy returns the policy in force, which is never nil.
func (s *Stack) policy() *policy.Policy { return s.current.Load().policy }

// Console returns the operator's page and API. [Stack.Wrap] never serves it: mount it
// at a path that ends in a slash, on a port that the public cannot reach.
func (s *Stack) Console() *admin.Console { return s.console }

// Close stops following the policy file, sends the limits' last refunds to the store, and
// stops the console. The guards go on working under the last policy.
func (s *Stack) Close() error {
	s.stopWatching()
	return errors.Join(s.tunable.flush(), s.console.Close())
}
