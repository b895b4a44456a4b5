package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/scupper-go/scupper"
)

type eventMetrics struct {
	decisions series[decisionKey, prometheus.Counter]
	states    series[stateKey, stateSeries]
	stale     series[[2]string, prometheus.Counter]
	jobs      series[[2]string, prometheus.Counter]
	stores    series[string, storeSeries]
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
	decisions := f.counter("decisions_total", "Decisions made by guards.", "guard", "rule", "outcome", "reason")
	m.decisions.resolve = func(k decisionKey) prometheus.Counter {
		return decisions.WithLabelValues(label(k.guard), label(k.rule), k.kind.String(), k.reason.String())
	}
	m.decisions.overflow = func(k decisionKey) decisionKey { return decisionKey{other, other, k.kind, k.reason} }

	current := f.gauge("state", "Above zero while a guard or store is in a state other than normal.", "guard", "state")
	entered := f.counter("state_changes_total", "Times that a guard or store entered a state.", "guard", "state")
	m.states.resolve = func(k stateKey) stateSeries {
		s := stateSeries{entered: entered.WithLabelValues(label(k.guard), label(k.state))}
		if k.state != scupper.StateNormal {
			s.current = current.WithLabelValues(label(k.guard), label(k.state))
		}
		return s
	}
	m.states.overflow = func(k stateKey) stateKey {
		if k.state == scupper.StateNormal {
			return stateKey{other, k.state}
		}
		return stateKey{other, other}
	}

	stale := f.counter("stale_responses_total", "Kept responses sent in place of fresh ones.", "guard", "cause")
	m.stale.resolve = func(k [2]string) prometheus.Counter { return stale.WithLabelValues(label(k[0]), label(k[1])) }
	m.stale.overflow = func([2]string) [2]string { return [2]string{other, other} }

	jobs := f.counter("queue_attempts_total", "Attempts at queued jobs, by how they ended.", "queue", "outcome")
	m.jobs.resolve = func(k [2]string) prometheus.Counter { return jobs.WithLabelValues(label(k[0]), label(k[1])) }
	m.jobs.overflow = m.stale.overflow

	duration := f.histogram("store_duration_seconds", "Time taken by store operations that succeeded.", storeBuckets, "store")
	errors := f.counter("store_errors_total", "Store operations that failed.", "store")
	m.stores.resolve = func(name string) storeSeries {
		return storeSeries{duration.WithLabelValues(label(name)), errors.WithLabelValues(label(name))}
	}
	m.stores.overflow = func(string) string { return other }
}

// Observe implements [scupper.Observer].
func (m *Metrics) Observe(e scupper.Event) {
	switch e.Kind {
	case scupper.EventAdmitted, scupper.EventRefused, scupper.EventShadowRefused:
		m.decisions.get(decisionKey{e.Guard, e.Rule, e.Kind, e.Reason}).Inc()
	case scupper.EventStateChanged:
		// Adding, unlike setting, gives the same result in whatever order
		// concurrent changes are seen.
		if from := m.states.get(stateKey{e.Guard, e.From}); from.current != nil {
			from.current.Dec()
		}
		to := m.states.get(stateKey{e.Guard, e.To})
		if to.entered.Inc(); to.current != nil {
			to.current.Inc()
		}
	case scupper.EventServedStale:
		m.stale.get([2]string{e.Guard, e.Rule}).Inc()
	case scupper.EventJobEnded:
		m.jobs.get([2]string{e.Guard, e.Rule}).Inc()
	case scupper.EventStoreCall:
		if s := m.stores.get(e.Guard); e.Err != nil {
			s.errors.Inc()
		} else {
			s.duration.Observe(e.Duration.Seconds())
		}
	}
}
