// Package admissions spares our own observers an event for each admission, which would cost more than
// most guards do. They only count admissions or ignore them, so guards add to their counters instead.
package admissions

import "github.com/scupper-go/scupper/internal/stripe"

// Shortcut is embedded in an observer that needs no admitted events. It has no exported methods, so it
// adds nothing to the observer's API.
type Shortcut struct {
	owner    observer
	counters func(guard, rule string) []*stripe.Counter
}

// observer is a scupper.Observer, which this package cannot name.
type observer = any

func (s *Shortcut) self() *Shortcut { return s }

// Counted returns the shortcut of an observer that counts admissions in the given counters.
func Counted(owner observer, counters func(guard, rule string) []*stripe.Counter) Shortcut {
	return Shortcut{owner, counters}
}

// Ignored returns the shortcut of an observer that does nothing with admissions.
func Ignored(owner observer) Shortcut {
	return Shortcut{owner, func(string, string) []*stripe.Counter { return nil }}
}

// Joined returns the shortcut of an observer that passes events to others. It has none unless they all have.
func Joined[T observer](owner observer, others []T) Shortcut {
	var shortcuts []*Shortcut
	for _, o := range others {
		s := of(o)
		if s == nil {
			return Shortcut{}
		}
		shortcuts = append(shortcuts, s)
	}
	return Counted(owner, func(guard, rule string) (all []*stripe.Counter) {
		for _, s := range shortcuts {
			all = append(all, s.counters(guard, rule)...)
		}
		return all
	})
}

// Counters returns what to add to in place of sending o an event, or false if it needs the event.
func Counters(o observer, guard, rule string) ([]*stripe.Counter, bool) {
	if s := of(o); s != nil {
		return s.counters(guard, rule), true
	}
	return nil, false
}

// of returns o's shortcut, or nil. A program's own observer has none, even if it embeds one of ours.
func of(o observer) *Shortcut {
	if embeds, ok := o.(interface{ self() *Shortcut }); ok && embeds.self().owner == o {
		return embeds.self()
	}
	return nil
}
