package backend

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"slices"
	"sync"
	"time"
)

// Memory is a [Backend] for one process. Its jobs are lost when that ends.
type Memory struct {
	mu     sync.Mutex
	jobs   map[string]*record
	tokens map[string]string // to a job's ID

	ready      turns
	dead, done []*record // oldest first
	delayed    []*record // latest first
	running    map[string]*record

	liveShares, deadShares, doneShares shares // live jobs are waiting or running

	finished uint64
}

type record struct {
	Job
	token, fingerprint string
	at                 time.Time // when it is or was ready, last extended, or done
}

var (
	_ Backend = (*Memory)(nil)
	_ Fair    = (*Memory)(nil)
)

// NewMemory returns an empty backend.
func NewMemory() *Memory {
	return &Memory{jobs: map[string]*record{}, tokens: map[string]string{}, running: map[string]*record{}}
}

// pop removes the first of a list, without moving the rest.
func pop(list *[]*record) *record {
	r := (*list)[0]
	(*list)[0], *list = nil, (*list)[1:]
	return r
}

// waited returns how long a tenant's jobs wait now, or for no tenant the longest that anyone's do.
func (m *Memory) waited(tenant string) time.Duration {
	if since := m.ready.since(tenant); !since.IsZero() {
		return time.Since(since)
	}
	if len(m.delayed) > 0 {
		return max(0, time.Since(m.delayed[len(m.delayed)-1].at))
	}
	return 0
}

// Stats implements [Backend].
func (m *Memory) Stats(context.Context) (Stats, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return Stats{Depth: m.liveShares.total, Running: len(m.running), Dead: len(m.dead), Oldest: m.waited("")}, nil
}

// Add implements [Backend].
func (m *Memory) Add(_ context.Context, s Submission) (Admission, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	a := Admission{Depth: m.liveShares.total, Oldest: m.waited(s.Tenant), Finished: m.finished}
	switch first := m.find(m.tokens[s.Token]); {
	case first != nil && s.Fingerprint != "" && s.Fingerprint != first.fingerprint:
		a.Refused = BoundToken
	case first != nil:
		a.ID = first.ID
	case m.liveShares.capped(s.Tenant, s.MaxPerTenant):
		a.Refused = BoundPerTenant
	case !m.liveShares.admits(s.Tenant, s.MaxDepth, 0):
		a.Refused = BoundDepth
	case a.Oldest > s.MaxAge:
		a.Refused = BoundAge
	case !m.deadShares.admits(s.Tenant, s.MaxDead, s.MaxDepth):
		a.Refused = BoundDead
	default:
		m.store(s)
		a.ID = s.ID
		a.Depth++
	}
	return a, nil
}

func (m *Memory) store(s Submission) {
	job := Job{ID: s.ID, Payload: bytes.Clone(s.Payload), Owner: s.Owner, Tenant: s.Tenant, Created: time.Now()}
	r := &record{Job: job, token: s.Token, fingerprint: s.Fingerprint}
	m.jobs[s.ID] = r
	if s.Token != "" {
		m.tokens[s.Token] = s.ID
	}
	m.liveShares.add(r.Tenant, 1)
	m.enqueue(r, 0)
}

func (m *Memory) enqueue(r *record, delay time.Duration) {
	r.State, r.at = StateWaiting, time.Now().Add(delay)
	if delay <= 0 {
		m.ready.push(r)
		return
	}
	i, _ := slices.BinarySearchFunc(m.delayed, r, func(a, b *record) int { return b.at.Compare(a.at) })
	m.delayed = slices.Insert(m.delayed, i, r)
}

// Take implements [Backend].
func (m *Memory) Take(_ context.Context, n int, lease time.Duration, attempts int) ([]Job, error) {
	return m.take(Request{N: n, Lease: lease, Attempts: attempts}, false), nil
}

// TakeFairly implements [Fair].
func (m *Memory) TakeFairly(_ context.Context, request Request) ([]Job, error) {
	return m.take(request, true), nil
}

func (m *Memory) take(request Request, spareFirstLoss bool) (jobs []Job) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	for _, r := range m.running {
		if now.Sub(r.at) < request.Lease {
			continue
		}
		e := Ending{State: StateWaiting, Error: WorkerLost}
		if r.Attempts >= request.Attempts && (r.LastError == WorkerLost || !spareFirstLoss) {
			e.State = StateDead
		}
		m.finish(r, e)
	}
	for last := len(m.delayed) - 1; last >= 0 && !m.delayed[last].at.After(now); last-- {
		m.enqueue(m.delayed[last], 0)
		m.delayed = slices.Delete(m.delayed, last, last+1)
	}
	for _, r := range m.ready.take(request.N, request.Limits, now) {
		r.State, r.at, m.running[r.ID] = StateRunning, now, r
		r.Attempts++
		r.Delivery++
		jobs = append(jobs, r.withPayload())
	}
	return jobs
}

func (r *record) withPayload() Job {
	job := r.Job
	job.Payload = bytes.Clone(job.Payload)
	return job
}

// Extend implements [Backend].
func (m *Memory) Extend(_ context.Context, jobs []Job) (lost []string, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, job := range jobs {
		if r := m.running[job.ID]; r != nil && r.Delivery == job.Delivery {
			r.at = time.Now()
		} else {
			lost = append(lost, job.ID)
		}
	}
	return lost, nil
}

// Finish implements [Backend].
func (m *Memory) Finish(_ context.Context, e Ending) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if r := m.running[e.ID]; r != nil && r.Delivery == e.Delivery {
		m.finish(r, e)
	}
	return nil
}

func (m *Memory) finish(r *record, e Ending) {
	delete(m.running, r.ID)
	r.State, r.LastError = e.State, cmp.Or(e.Error, r.LastError)
	if e.Free {
		r.Attempts--
	}
	if e.State == StateWaiting {
		m.enqueue(r, e.Delay)
		return
	}
	m.finished++
	m.liveShares.add(r.Tenant, -1)
	if e.State == StateDead {
		m.dead = append(m.dead, r)
		m.deadShares.add(r.Tenant, 1)
		return
	}
	r.Payload, r.at, m.done = nil, time.Now().Add(e.Retention), append(m.done, r)
	m.doneShares.add(r.Tenant, 1)
	m.trimDone(e.MaxDone)
}

// trimDone forgets the oldest jobs that are done, but passes over tenants that have few.
func (m *Memory) trimDone(maxDone int) {
	for len(m.done) > 0 && (len(m.done) > maxDone || m.find(m.done[0].ID) == nil) {
		r := pop(&m.done)
		if m.find(r.ID) != nil && m.doneShares.modest(r.Tenant, maxDone) {
			m.done = append(m.done, r)
			continue
		}
		m.doneShares.add(r.Tenant, -1)
		m.forget(r)
	}
}

func (m *Memory) forget(r *record) {
	delete(m.jobs, r.ID)
	if m.tokens[r.token] == r.ID {
		delete(m.tokens, r.token)
	}
}

// find returns a job, unless it is done and past its retention.
func (m *Memory) find(id string) *record {
	if r := m.jobs[id]; r != nil && (r.State != StateDone || time.Until(r.at) > 0) {
		return r
	}
	return nil
}

// Find implements [Backend].
func (m *Memory) Find(_ context.Context, id string) (job Job, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if r := m.find(id); r != nil {
		job = r.Job
		job.Payload = nil
	}
	return job, nil
}

// Dead implements [Backend].
func (m *Memory) Dead(_ context.Context, skip, n int) (jobs []Job, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i := skip; i < len(m.dead) && len(jobs) < n; i++ {
		jobs = append(jobs, m.dead[i].withPayload())
	}
	return jobs, nil
}

// Redrive implements [Backend].
func (m *Memory) Redrive(ctx context.Context, ids []string, maxDepth int) (int, error) {
	return m.RedriveFairly(ctx, ids, maxDepth, math.MaxInt32)
}

// RedriveFairly implements [Fair].
func (m *Memory) RedriveFairly(_ context.Context, ids []string, maxDepth, maxPerTenant int) (int, error) {
	return m.exhume(ids, func(r *record) bool {
		if m.liveShares.capped(r.Tenant, maxPerTenant) || !m.liveShares.admits(r.Tenant, maxDepth, 0) {
			return false
		}
		r.Attempts = 0
		m.liveShares.add(r.Tenant, 1)
		m.enqueue(r, 0)
		return true
	}), nil
}

// Purge implements [Backend].
func (m *Memory) Purge(_ context.Context, ids []string) (int, error) {
	return m.exhume(ids, func(r *record) bool {
		m.forget(r)
		return true
	}), nil
}

// exhume removes from the dead letters those named that take accepts.
func (m *Memory) exhume(ids []string, take func(*record) bool) (taken int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, id := range ids {
		if r := m.jobs[id]; r != nil && r.State == StateDead && take(r) {
			m.deadShares.add(r.Tenant, -1)
			taken++
		}
	}
	m.dead = slices.DeleteFunc(m.dead, func(r *record) bool { return r.State != StateDead || m.jobs[r.ID] == nil })
	return taken
}
