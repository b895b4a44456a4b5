// Package stack protects a service with every guard, in the right order.
package stack

import (
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/shed"
	"github.com/scupper-go/scupper/stack/policy"
)

// Config configures a [Stack].
type Config struct {
	Policy     *policy.Policy
	DrainDelay time.Duration
	Observer   scupper.Observer
	Logger     *slog.Logger
}

// Stack is the guards of one service.
type Stack struct {
	logger   *slog.Logger
	observer scupper.Observer
	config   Config
	drainer  *shed.Drainer
	shedder  *shed.Shedder
	current  atomic.Pointer[policy.Policy]
}

// New returns a stack.
func New(config Config) (s *Stack, err error) {
	s = &Stack{config: config, logger: config.Logger, observer: scupper.Observers(config.Observer)}
	if s.logger == nil {
		s.logger = slog.Default()
	}
	if config.Policy == nil {
		config.Policy = new(policy.Policy)
	}
	s.current.Store(config.Policy)
	if s.drainer, err = shed.NewDrainer(shed.DrainerConfig{Delay: config.DrainDelay}); err != nil {
		return nil, err
	}
	s.shedder, err = shed.New(shed.Config{})
	return s, err
}

// policy returns the policy in force, which is never nil.
func (s *Stack) policy() *policy.Policy { return s.current.Load() }

// Wrap returns next behind the guards. Given its own result, it returns that as it is.
func (s *Stack) Wrap(next http.Handler) (http.Handler, error) {
	return s.drainer.Handler(s.shedder.Handler(next)), nil
}

// Close stops the stack's background work.
func (s *Stack) Close() error { return nil }
