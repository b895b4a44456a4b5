package backend

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"sync"
	"time"
)

// Memory is a [Backend] for one process. Its jobs are lost when that ends.
type Memory struct {
	mu      sync.Mutex
	jobs    map[string]*record
	tokens  map[string]string // to a job's ID
	tenants map[string]int

	ready, dead, done []*record // oldest first
	delayed           []*record // latest first
	running           map[string]*record

	finished uint64
}

type record struct {
	Job
	tenant, token string
	at            time.Time // when it is or was ready, last extended, or done
}

var _ Backend = (*Memory)(nil)

// NewMemory returns an empty backend.
func NewMemory() *Memory {
	return &Memory{jobs: map[string]*record{}, tokens: map[string]string{}, tenants: map[string]int{}, running: map[string]*record{}}
}

// pop removes the first of a list, without moving the rest.
func pop(list *[]*record) *record {
	r := (*list)[0]
	(*list)[0], *list = nil, (*list)[1:]
	return r
}

func (m *Memory) stats() Stats {
	c := Stats{Depth: len(m.ready) + len(m.delayed) + len(m.running), Running: len(m.running), Dead: len(m.dead)}
	if len(m.ready) > 0 {
		c.Oldest = time.Since(m.ready[0].at)
	} else if len(m.delayed) > 0 {
		c.Oldest = max(0, time.Since(m.delayed[len(m.delayed)-1].at))
	}
	return c
}

// Stats implements [Backend].
func (m *Memory) Stats(context.Context) (Stats, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.stats(), nil
}

// Add implements [Backend].
func (m *Memory) Add(_ context.Context, s Submission) (Admission, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	c := m.stats()
	a := Admission{Depth: c.Depth, Oldest: c.Oldest, Finished: m.finished}
	switch first := m.find(m.tokens[s.Token]); {
	case first != nil:
		a.ID = first.ID
	case s.Tenant != "" && m.tenants[s.Tenant] >= s.MaxPerTenant:
		a.Refused = BoundPerTenant
	case c.Depth >= s.MaxDepth:
		a.Refused = BoundDepth
	case c.Oldest > s.MaxAge:
		a.Refused = BoundAge
	case c.Dead >= s.MaxDead:
		a.Refused = BoundDead
	default:
		r := &record{Job: Job{ID: s.ID, Payload: bytes.Clone(s.Payload), Owner: s.Owner, Created: time.Now()}, tenant: s.Tenant, token: s.Token}
		if a.ID, m.jobs[s.ID] = s.ID, r; s.Token != "" {
			m.tokens[s.Token] = s.ID
		}
		m.count(r, 1)
		m.enqueue(r, 0)
		a.Depth++
	}
	return a, nil
}

func (m *Memory) count(r *record, n int) {
	if m.tenants[r.tenant] += n; m.tenants[r.tenant] == 0 {
		delete(m.tenants, r.tenant)
	}
}

func (m *Memory) enqueue(r *record, delay time.Duration) {
	r.State, r.at = StateWaiting, time.Now().Add(delay)
	if delay <= 0 {
		m.ready = append(m.ready, r)
		return
	}
	i, _ := slices.BinarySearchFunc(m.delayed, r, func(a, b *record) int { return b.at.Compare(a.at) })
	m.delayed = slices.Insert(m.delayed, i, r)
}

// Take implements [Backend].
func (m *Memory) Take(_ context.Context, n int, lease time.Duration, attempts int) (jobs []Job, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	for _, r := range m.running {
		if now.Sub(r.at) < lease {
			continue
		}
		e := Ending{State: StateWaiting, Error: WorkerLost}
		if r.Attempts >= attempts {
			e.State = StateDead
		}
		m.finish(r, e)
	}
	for last := len(m.delayed) - 1; last >= 0 && !m.delayed[last].at.After(now); last-- {
		m.enqueue(m.delayed[last], 0)
		m.delayed = slices.Delete(m.delayed, last, last+1)
	}
	for len(jobs) < n && len(m.ready) > 0 {
		r := pop(&m.ready)
		r.State, r.at, m.running[r.ID] = StateRunning, now, r
		r.Attempts++
		r.Delivery++
		jobs = append(jobs, r.withPayload())
	}
	return jobs, nil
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
	if r.State, r.LastError = e.State, cmp.Or(e.Error, r.LastError); e.Free {
		r.Attempts--
	}
	if e.State == StateWaiting {
		m.enqueue(r, e.Delay)
		return
	}
	m.finished++
	if m.count(r, -1); e.State == StateDead {
		m.dead = append(m.dead, r)
		return
	}
	r.Payload, r.at, m.done = nil, time.Now().Add(e.Retention), append(m.done, r)
	for len(m.done) > 0 && (len(m.done) > e.MaxDone || m.find(m.done[0].ID) == nil) {
		m.forget(pop(&m.done))
	}
}

func (m *Memory) forget(r *record) {
	if delete(m.jobs, r.ID); m.tokens[r.token] == r.ID {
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
func (m *Memory) Redrive(_ context.Context, ids []string, maxDepth int) (int, error) {
	return m.exhume(ids, func(r *record) bool {
		if m.stats().Depth >= maxDepth {
			return false
		}
		r.Attempts = 0
		m.count(r, 1)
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
			taken++
		}
	}
	m.dead = slices.DeleteFunc(m.dead, func(r *record) bool { return r.State != StateDead || m.jobs[r.ID] == nil })
	return taken
}
