package measure

import (
	"context"

	"github.com/scupper-go/scupper/queue"
)

// Metric describes one metric. Its name is as Prometheus has it, without "scupper_".
type Metric struct {
	Name, Help string
	Labels     []string
}

func metric(name, help string, labels ...string) Metric { return Metric{name, help, labels} }

// The histograms.
var (
	RequestDuration = metric("http_request_duration_seconds", "Time taken by requests, other than refusals and streams.", "route")
	StoreDuration   = metric("store_duration_seconds", "Time taken by store operations that succeeded.", "store")
)

// Labels is the values of a metric's labels, followed by empty ones.
type Labels [4]string

// Sum is a counter or a gauge. An exporter's own types would have all cores write to one cache line, so
// we keep striped counters, and add them up when they are read.
type Sum struct {
	Metric
	Gauge bool // it can fall

	// read calls add for each counter. Several may have the same labels.
	read func(add func(Labels, float64))
}

// Read returns the value of each series.
func (s Sum) Read() map[Labels]float64 {
	totals := map[Labels]float64{}
	s.read(func(l Labels, value float64) { totals[l] += value })
	return totals
}

// Sums returns the meter's counters and gauges.
func (m *Meter) Sums() []Sum {
	const counter, gauge = false, true
	return []Sum{
		{metric("decisions_total", "Decisions made by guards.", "guard", "rule", "outcome", "reason"), counter, m.readDecisions},
		{metric("state", "Above zero while a guard or store is in a state other than normal.", "guard", "state"), gauge, m.readStates},
		{metric("state_changes_total", "Times that a guard or store entered a state.", "guard", "state"), counter, m.readStateChanges},
		{metric("stale_responses_total", "Kept responses sent in place of fresh ones.", "guard", "cause"), counter, m.stale.read},
		{metric("queue_attempts_total", "Attempts at queued jobs, by how they ended.", "queue", "outcome"), counter, m.jobs.read},
		{metric("store_errors_total", "Store operations that failed.", "store"), counter, m.readStoreErrors},
		{metric("http_requests_in_flight", "Requests being served.", "route"), gauge, m.readInFlight},
		{metric("http_requests_total", "Requests finished; refused is true if a guard ended them.", "route", "method", "code", "refused"), counter, m.readFinished},
		{metric("http_goodput_total", "Requests answered in time, with neither a refusal nor a server error.", "route"), counter, m.readGood},
	}
}

// QueueGauges are the gauges of a queue, which each have the one label "queue".
var QueueGauges = [...]Metric{
	metric("queue_depth", "Jobs waiting or running."),
	metric("queue_running", "Jobs running."),
	metric("queue_dead_letters", "Jobs that have failed for good."),
	metric("queue_oldest_age_seconds", "The longest that a waiting job has been ready to run."),
}

// ReadQueue returns the values of [QueueGauges], or none while the backend fails.
func ReadQueue(ctx context.Context, q *queue.Queue) []float64 {
	counts, err := q.Stats(ctx)
	if err != nil {
		return nil
	}
	return []float64{float64(counts.Depth), float64(counts.Running), float64(counts.Dead), counts.Oldest.Seconds()}
}
