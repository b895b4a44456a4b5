package guard

import (
	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/admissions"
	"github.com/scupper-go/scupper/internal/stripe"
)

// Admissions reports the admissions of one rule to a guard's observer.
type Admissions struct {
	base     *Base
	rule     string
	counters []*stripe.Counter
	events   bool // the observer needs an event for each
}

// AdmissionsOf returns the reporter for a rule.
func (b *Base) AdmissionsOf(rule string) Admissions {
	a := Admissions{base: b, rule: rule}
	if b.Observed() {
		var counted bool
		a.counters, counted = admissions.Counters(b.options.Observer, b.Name, rule)
		a.events = !counted
	}
	return a
}

// Add reports an admission. Callers that run at once should pass different stripes.
func (a *Admissions) Add(stripe uint32, key string) {
	for _, counter := range a.counters {
		counter.At(stripe).Add(1)
	}
	if a.events {
		a.send(key)
	}
}

func (a *Admissions) send(key string) {
	b := a.base
	defer func() { b.logPanic(recover()) }()
	b.options.Observer.Observe(scupper.Event{Kind: scupper.EventAdmitted, Guard: b.Name, Rule: a.rule, Key: key})
}

// Admitted reports an admission under no rule, for a caller that has no stripe.
func (b *Base) Admitted(key string) {
	if b.Observed() {
		b.Admissions.Add(stripe.Local(), key)
	}
}
