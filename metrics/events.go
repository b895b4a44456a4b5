package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/series"
	"github.com/scupper-go/scupper/internal/stripe"
)

type eventMetrics struct {
	decisions series.Table[decisionKey, *stripe.Counter]
	states    series.Table[stateKey, stateSeries]
	stale     series.Table[[2]string, prometheus.Counter]
	jobs      series.Table[[2]string, prometheus.Counter]
	stores    series.Table[string, storeSeries]
}

type decisionKey struct {
	guard, rule string
	kind        scupper.EventKind
	reason      scupper.Reason
}

type stateKey struct{ guard, state string }

type stateSeries struct {
	current prometheus.Gauge
	entered prometheus.Counter
}

type storeSeries struct {
	duration prometheus.Observer
	errors   prometheus.Counter
}

func (m *eventMetrics) define(f *family) {
	f.sums("decisions_total", "Decisions made by guards.", prometheus.CounterValue, []string{"guard", "rule", "outcome", "reason"}, m.readDecisions)
	m.decisions.Make = func(decisionKey) *stripe.Counter { return new(stripe.Counter) }
	m.decisions.Overflow = func(k decisionKey) decisionKey { return decisionKey{other, other, k.kind, k.reason} }

	current := f.gauge("state", "Above zero while a guard or store is in a state other than normal.", "guard", "state")
	entered := f.counter("state_changes_total", "Times that a guard or store entered a state.", "guard", "state")
	m.states.Make = func(k stateKey) stateSeries {
		s := stateSeries{entered: entered.WithLabelValues(label(k.guard), label(k.state))}
		if k.state != scupper.StateNormal {
			s.current = current.WithLabelValues(label(k.guard), label(k.state))
		}
		return s
	}
	m.states.Overflow = func(k stateKey) stateKey {
		if k.state == scupper.StateNormal {
			return stateKey{other, k.state}
		}
		return stateKey{other, other}
	}

	stale := f.counter("stale_responses_total", "Kept responses sent in place of fresh ones.", "guard", "cause")
	m.stale.Make = func(k [2]string) prometheus.Counter { return stale.WithLabelValues(label(k[0]), label(k[1])) }
	m.stale.Overflow = func([2]string) [2]string { return [2]string{other, other} }

	jobs := f.counter("queue_attempts_total", "Attempts at queued jobs, by how they ended.", "queue", "outcome")
	m.jobs.Make = func(k [2]string) prometheus.Counter { return jobs.WithLabelValues(label(k[0]), label(k[1])) }
	m.jobs.Overflow = m.stale.Overflow

	duration := f.histogram("store_duration_seconds", "Time taken by store operations that succeeded.", storeBuckets, "store")
	errors := f.counter("store_errors_total", "Store operations that failed.", "store")
	m.stores.Make = func(name string) storeSeries {
		return storeSeries{duration.WithLabelValues(label(name)), errors.WithLabelValues(label(name))}
	}
	m.stores.Overflow = func(string) string { return other }
}

// readDecisions leaves out the counters that guards have asked for and not yet used.
func (m *eventMetrics) readDecisions(add func(labels, float64)) {
	for k, counter := range m.decisions.All() {
		if n := counter.Sum(); n > 0 {
			add(labels{label(k.guard), label(k.rule), k.kind.String(), k.reason.String()}, float64(n))
		}
	}
}

func (m *eventMetrics) admissionCounters(guard, rule string) []*stripe.Counter {
	return []*stripe.Counter{m.decisions.Get(decisionKey{guard: guard, rule: rule, kind: scupper.EventAdmitted})}
}

// Observe implements [scupper.Observer].
func (m *Metrics) Observe(e scupper.Event) {
	switch e.Kind {
	case scupper.EventAdmitted, scupper.EventRefused, scupper.EventShadowRefused:
		m.decisions.Get(decisionKey{e.Guard, e.Rule, e.Kind, e.Reason}).At(stripe.Local()).Add(1)
	case scupper.EventStateChanged:
		// Adding, unlike setting, gives the same result in whatever order
		// concurrent changes are seen.
		if from := m.states.Get(stateKey{e.Guard, e.From}); from.current != nil {
			from.current.Dec()
		}
		to := m.states.Get(stateKey{e.Guard, e.To})
		if to.entered.Inc(); to.current != nil {
			to.current.Inc()
		}
	case scupper.EventServedStale:
		m.stale.Get([2]string{e.Guard, e.Rule}).Inc()
	case scupper.EventJobEnded:
		m.jobs.Get([2]string{e.Guard, e.Rule}).Inc()
	case scupper.EventStoreCall:
		if s := m.stores.Get(e.Guard); e.Err != nil {
			s.errors.Inc()
		} else {
			s.duration.Observe(e.Duration.Seconds())
		}
	}
}
