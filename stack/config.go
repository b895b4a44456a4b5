package stack

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/degrade"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/shed"
	"github.com/scupper-go/scupper/stack/policy"
	"github.com/scupper-go/scupper/store"
)

// Config configures a [Stack]. The zero value is ready to use.
type Config struct {
	// PolicyFile is the path of a policy, which is reloaded when it changes.
	PolicyFile string

	// Policy is a policy as a Go value, in place of PolicyFile. It must not be changed
	// afterwards; [Stack.SetPolicy] replaces it.
	Policy *policy.Policy

	// Route gives a request's route pattern. Nil means that of the [http.ServeMux] given
	// to [Stack.Wrap]. For another router use its adapter, such as chiadapter.Route.
	Route keyfunc.Func

	// RoutesFromPolicy matches requests against the policy's own patterns, in place of
	// Route. It is for a gateway, which does not know its upstreams' routes. A misspelt
	// pattern then goes unnoticed.
	RoutesFromPolicy bool

	// Store lets replicas share their limits, their regular clients, the level and the
	// console's changes. Nil keeps all of these in this process. The caller closes it.
	Store store.Store

	// Name goes before the name of each guard, as in "shop.limit". It is required with
	// a Store, so that two services do not share state by accident.
	Name string

	// Options apply to every guard, except that outgoing calls ignore Skip and Reject.
	// Health probes need no Skip.
	Options scupper.Options

	// PrioritySecret signs the priorities that travel between services, as
	// [shed.PrioritiesConfig] describes. Empty means that they are not signed.
	PrioritySecret string

	// Metrics measures requests and decisions. It is usually a *metrics.Metrics.
	Metrics Metrics

	// Logger receives refusals, throttled, and changes. Nil means [slog.Default].
	Logger *slog.Logger

	// Authorize is asked about every request to the console, and names the operator.
	// Nil makes the console read-only.
	Authorize func(*http.Request) (operator string, ok bool)

	// DrainDelay is how long requests are still served after readiness fails. Zero
	// means 5 seconds.
	DrainDelay time.Duration

	// MaxAuto is the highest level to which the service degrades by itself: while half
	// of its requests have failed for 10 seconds, or it has been shedding hard for a
	// minute. Zero means that only an operator changes the level.
	MaxAuto degrade.Level

	// Signals are further reasons to degrade, such as [degrade.Latency]. They need MaxAuto.
	Signals []degrade.Signal
}

// Metrics observes the guards, and measures the requests that pass its Handler.
type Metrics interface {
	scupper.Observer
	Handler(http.Handler) http.Handler
}

// maxNameLen leaves room in a guard's name for a route or a host.
const maxNameLen = 24

func (c *Config) check() error {
	switch {
	case c.PolicyFile != "" && c.Policy != nil:
		return errors.New("Config.PolicyFile and Config.Policy are both set; use one")
	case c.Route != nil && c.RoutesFromPolicy:
		return errors.New("Config.Route and Config.RoutesFromPolicy are both set; use one")
	case c.Store != nil && c.Name == "":
		return errors.New("Config.Name is required with a Store, so that services do not share state by accident")
	case len(c.Name) > maxNameLen:
		return fmt.Errorf("Config.Name has %d characters, must have at most %d", len(c.Name), maxNameLen)
	case len(c.Signals) > 0 && c.MaxAuto == degrade.LevelNormal:
		return errors.New("Config.Signals needs Config.MaxAuto, such as degrade.LevelStale")
	}
	if _, err := shed.NewPriorities(shed.PrioritiesConfig{Secret: c.PrioritySecret}); err != nil {
		return fmt.Errorf("Config.PrioritySecret: %w", err)
	}
	if err := guard.CheckName(c.Name); err != nil && c.Name != "" {
		return fmt.Errorf("Config.Name: %w", err)
	}
	return guard.NotNegative("Config.DrainDelay", c.DrainDelay)
}
