package measure

import (
	"sync/atomic"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/series"
	"github.com/scupper-go/scupper/internal/stripe"
)

type eventMetrics struct {
	decisions   series.Table[decisionKey, *stripe.Counter]
	states      series.Table[pair, *stateSeries]
	stale, jobs pairCounts
	stores      series.Table[string, *storeSeries]
}

type decisionKey struct {
	guard, rule string
	kind        scupper.EventKind
	reason      scupper.Reason
}

// pair is a guard, and the value of one more label.
type pair struct{ guard, value string }

func (p pair) labels() Labels { return Labels{Label(p.guard), Label(p.value)} }

type pairCounts struct {
	series.Table[pair, *stripe.Counter]
}

type stateSeries struct{ current, entered atomic.Int64 }

type storeSeries struct {
	time   func(seconds float64)
	errors atomic.Int64
}

func (m *eventMetrics) define(storeTimer func(string) func(float64)) {
	m.decisions.Make = func(decisionKey) *stripe.Counter { return new(stripe.Counter) }
	m.decisions.Overflow = func(k decisionKey) decisionKey { return decisionKey{Other, Other, k.kind, k.reason} }
	m.states.Make = func(pair) *stateSeries { return new(stateSeries) }
	m.states.Overflow = func(k pair) pair {
		if k.value == scupper.StateNormal {
			return pair{Other, k.value}
		}
		return pair{Other, Other}
	}
	for _, counts := range []*pairCounts{&m.stale, &m.jobs} {
		counts.Make = func(pair) *stripe.Counter { return new(stripe.Counter) }
		counts.Overflow = func(pair) pair { return pair{Other, Other} }
	}
	m.stores.Make = func(name string) *storeSeries { return &storeSeries{time: storeTimer(Label(name))} }
	m.stores.Overflow = func(string) string { return Other }
}

// AdmissionCounters returns what a guard adds to in place of sending an admitted event.
func (m *eventMetrics) AdmissionCounters(guard, rule string) []*stripe.Counter {
	return []*stripe.Counter{m.decisions.Get(decisionKey{guard: guard, rule: rule, kind: scupper.EventAdmitted})}
}

// Observe counts an event.
func (m *eventMetrics) Observe(e scupper.Event) {
	switch e.Kind {
	case scupper.EventAdmitted, scupper.EventRefused, scupper.EventShadowRefused:
		m.decisions.Get(decisionKey{e.Guard, e.Rule, e.Kind, e.Reason}).At(stripe.Local()).Add(1)
	case scupper.EventStateChanged:
		// Adding, unlike setting, gives the same result in whatever order
		// concurrent changes are seen.
		m.states.Get(pair{e.Guard, e.From}).current.Add(-1)
		to := m.states.Get(pair{e.Guard, e.To})
		to.current.Add(1)
		to.entered.Add(1)
	case scupper.EventServedStale:
		m.stale.Get(pair{e.Guard, e.Rule}).At(stripe.Local()).Add(1)
	case scupper.EventJobEnded:
		m.jobs.Get(pair{e.Guard, e.Rule}).At(stripe.Local()).Add(1)
	case scupper.EventStoreCall:
		if s := m.stores.Get(e.Guard); e.Err != nil {
			s.errors.Add(1)
		} else {
			s.time(e.Duration.Seconds())
		}
	}
}

// readDecisions leaves out the counters that guards have asked for and not yet used.
func (m *eventMetrics) readDecisions(add func(Labels, float64)) {
	for k, counter := range m.decisions.All() {
		if n := counter.Sum(); n > 0 {
			add(Labels{Label(k.guard), Label(k.rule), k.kind.String(), k.reason.String()}, float64(n))
		}
	}
}

func (m *eventMetrics) readStates(add func(Labels, float64)) {
	for k, s := range m.states.All() {
		if k.value != scupper.StateNormal {
			add(k.labels(), float64(s.current.Load()))
		}
	}
}

func (m *eventMetrics) readStateChanges(add func(Labels, float64)) {
	for k, s := range m.states.All() {
		add(k.labels(), float64(s.entered.Load()))
	}
}

func (m *eventMetrics) readStoreErrors(add func(Labels, float64)) {
	for name, s := range m.stores.All() {
		add(Labels{Label(name)}, float64(s.errors.Load()))
	}
}

func (c *pairCounts) read(add func(Labels, float64)) {
	for k, counter := range c.All() {
		add(k.labels(), float64(counter.Sum()))
	}
}
