package scupper

import (
	"context"
	"slices"
	"time"

	"github.com/scupper-go/scupper/internal/admissions"
)

// EventKind says what an [Event] reports.
type EventKind uint8

// The kinds of event. A guard sends one of the first three for each decision.
const (
	EventAdmitted      EventKind = iota + 1 // the work may start
	EventRefused                            // the work was refused
	EventShadowRefused                      // the work would have been refused, but for shadow mode
	EventStateChanged                       // a guard or store went from one state to another
	EventStoreCall                          // a store finished a round trip, or failed to
	EventServedStale                        // a kept response was sent; Rule says why
	EventJobEnded                           // an attempt at a queued job ended; Rule says how
)

// String returns the kind's name, such as "shadow_refused".
func (k EventKind) String() string {
	switch k {
	case EventAdmitted:
		return "admitted"
	case EventRefused:
		return "refused"
	case EventShadowRefused:
		return "shadow_refused"
	case EventStateChanged:
		return "state_changed"
	case EventStoreCall:
		return "store_call"
	case EventServedStale:
		return "served_stale"
	case EventJobEnded:
		return "job_ended"
	}
	return "unknown"
}

// MarshalText returns the kind's name.
func (k EventKind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// The states of stores and guards, which are values of Event.From and Event.To. A
// breaker gives the names of its own states, such as "half_open", with StateNormal for
// closed. A ladder gives those of its levels, such as "read_only".
const (
	StateNormal     = "normal"
	StateOutage     = "outage"     // some or all of the store is failing
	StateFallback   = "fallback"   // the guard is deciding without its store
	StateOverloaded = "overloaded" // requests are being shed
	StateDraining   = "draining"   // the process is shutting down
)

// Event is one decision or change of state. Fields that do not apply are zero.
type Event struct {
	Kind   EventKind
	Reason Reason // why the work was refused

	// Guard and Rule are names from configuration, and so are safe as labels.
	// For a store's events, Guard is the store's name.
	Guard, Rule string

	// Key is who was asking. It comes from the request: never use it as a label.
	Key string

	// Route and Threshold describe a refusal: the route's pattern, if known, and
	// the setting that was passed, such as "10/s burst 15".
	Route, Threshold string

	// From and To are the states before and after a change.
	From, To string

	// Duration is a refusal's Retry-After, or the time that a store call or job took.
	Duration time.Duration

	// Err is why a store call or job failed, or what caused a change of state.
	Err error
}

// Observer receives events. Observe is called outside any lock, from many
// goroutines at once and mostly on the request's own, so it must be quick. A guard
// logs its panic, and carries on.
type Observer interface {
	Observe(Event)
}

// ContextObserver is an [Observer] that is also told which work an event is about, so that it can
// find the work's trace or logger.
//
// For a decision, a guard calls ObserveContext in place of Observe. It passes the
// context of the request or call, which may have ended, and how long the guard made the work wait.
type ContextObserver interface {
	Observer
	ObserveContext(ctx context.Context, e Event, waited time.Duration)
}

// ObserverFunc makes a function an [Observer].
type ObserverFunc func(Event)

// Observe calls f.
func (f ObserverFunc) Observe(e Event) { f(e) }

// Observers returns an observer that passes each event to all of the given ones
// that are not nil, in order. A [ContextObserver] among them still gets its contexts.
func Observers(all ...Observer) Observer {
	o := &observers{all: slices.DeleteFunc(slices.Clone(all), func(o Observer) bool { return o == nil })}
	o.shortcut = admissions.Joined(o, o.all)
	return o
}

type shortcut = admissions.Shortcut

type observers struct {
	shortcut
	all []Observer
}

func (o *observers) Observe(e Event) {
	for _, each := range o.all {
		each.Observe(e)
	}
}

func (o *observers) ObserveContext(ctx context.Context, e Event, waited time.Duration) {
	for _, each := range o.all {
		if contextual, ok := each.(ContextObserver); ok {
			contextual.ObserveContext(ctx, e, waited)
		} else {
			each.Observe(e)
		}
	}
}
