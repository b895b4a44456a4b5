package guard

import (
	"context"
	"net/http"
	"time"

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
func (a *Admissions) Add(ctx context.Context, stripe uint32, key string) {
	for _, counter := range a.counters {
		counter.At(stripe).Add(1)
	}
	if a.events {
		a.send(ctx, key)
	}
}

func (a *Admissions) send(ctx context.Context, key string) {
	a.base.EmitFor(ctx, scupper.Event{Kind: scupper.EventAdmitted, Rule: a.rule, Key: key}, 0)
}

// AddAfter is Add for work that may have waited. If it has, the record and every observer are told.
func (a *Admissions) AddAfter(ctx context.Context, w http.ResponseWriter, stripe uint32, key string, waited time.Duration) {
	if waited <= 0 {
		a.Add(ctx, stripe, key)
		return
	}
	a.base.Report(ctx, w, scupper.Event{Kind: scupper.EventAdmitted, Rule: a.rule, Key: key}, waited)
}

// Admitted reports an admission under no rule, for a caller that has no stripe.
func (b *Base) Admitted(ctx context.Context, key string) {
	if b.Observed() {
		b.Admissions.Add(ctx, stripe.Local(), key)
	}
}
