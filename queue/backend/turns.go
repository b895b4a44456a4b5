package backend

import (
	"container/list"
	"slices"
	"time"
)

// turns holds the jobs that are ready, in a lane for each tenant. Its zero value is empty.
type turns struct {
	lanes map[string]*lane
	order list.List // of lanes, the next to be served first
}

type lane struct {
	tenant string
	jobs   []*record // oldest first
	place  *list.Element
	since  time.Time // when it began to wait for its turn
}

func (t *turns) push(r *record) {
	if t.lanes == nil {
		t.lanes = map[string]*lane{}
	}
	l := t.lanes[r.Tenant]
	if l == nil {
		l = &lane{tenant: r.Tenant, since: r.at}
		l.place = t.order.PushBack(l)
		t.lanes[r.Tenant] = l
	}
	l.jobs = append(l.jobs, r)
}

// since returns the start of the longest wait for a turn, or of the wait of tenant's next
// job if that is earlier. An empty tenant stands for all. It returns zero if no job is ready.
func (t *turns) since(tenant string) (since time.Time) {
	if t.order.Len() == 0 {
		return since
	}
	since = t.order.Front().Value.(*lane).since
	include := func(l *lane) {
		if l != nil && l.jobs[0].at.Before(since) {
			since = l.jobs[0].at
		}
	}
	include(t.lanes[tenant])
	if tenant == "" {
		for _, l := range t.lanes {
			include(l)
		}
	}
	return since
}

// take removes up to n jobs, as [Request] describes.
func (t *turns) take(n int, limits []Limit, now time.Time) []*record {
	limited := make(map[string]bool, len(limits))
	for _, limit := range limits {
		limited[limit.Tenant] = true
		if l := t.lanes[limit.Tenant]; l != nil {
			t.endTurn(l, now)
		}
	}
	var free []Limit
	for place := t.order.Front(); place != nil && len(free) < n; place = place.Next() {
		if tenant := place.Value.(*lane).tenant; !limited[tenant] {
			free = append(free, Limit{tenant, n})
		}
	}
	taken := t.deal(n, free, now)
	return append(taken, t.deal(n-len(taken), slices.Clone(limits), now)...)
}

// deal removes up to n jobs, one of each tenant in rotation. It uses up limits.
func (t *turns) deal(n int, limits []Limit, now time.Time) (taken []*record) {
	for len(taken) < n && len(limits) > 0 {
		next := limits[0]
		limits = limits[1:]
		if l := t.lanes[next.Tenant]; l != nil && next.N > 0 {
			taken = append(taken, pop(&l.jobs))
			t.endTurn(l, now)
			limits = append(limits, Limit{next.Tenant, next.N - 1})
		}
	}
	return taken
}

// endTurn sends a lane to the back, or removes it if it is empty.
func (t *turns) endTurn(l *lane, now time.Time) {
	if len(l.jobs) == 0 {
		t.order.Remove(l.place)
		delete(t.lanes, l.tenant)
		return
	}
	l.since = now
	t.order.MoveToBack(l.place)
}
