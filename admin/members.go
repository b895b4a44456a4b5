package admin

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/scupper-go/scupper/degrade"
	"github.com/scupper-go/scupper/queue"
)

// Guard is a *ratelimit.Limiter, *shed.Shedder, *shed.Deadlines, *shed.Drainer,
// *bulkhead.Bulkhead, *breaker.Breaker, *retry.Retrier or *degrade.Ladder.
type Guard interface{ SetShadow(on bool) }

// Add registers guards, each of which needs a name of its own. If the console has a Store,
// a ladder needs one too.
func (c *Console) Add(guards ...Guard) error {
	for _, g := range guards {
		m := &member{guard: g}
		if m.kind, m.read = describe(g); m.read == nil {
			return fmt.Errorf("admin: a console cannot show this %T", g)
		}
		if ladder, ok := g.(*degrade.Ladder); ok && c.settings.shared && !ladder.Stats().Shared {
			return errors.New("admin: the console has a Store, so degrade.Config.Store must be set too, or a level would reach one replica only")
		}
		if err := c.add(m); err != nil {
			return err
		}
	}
	return nil
}

// Remove takes guards off the console. Settings in force on them end here, and return if
// they are added again.
func (c *Console) Remove(guards ...Guard) {
	for _, m := range c.all() {
		if m.guard != nil && slices.Contains(guards, m.guard) {
			c.members.Delete(m.name)
			c.resetBlocks(m)
		}
	}
	c.reconcile()
}

// AddQueue registers a queue.
func (c *Console) AddQueue(q *queue.Queue) error {
	if q == nil {
		return errors.New("admin: the queue is nil")
	}
	m := &member{kind: "queue", queue: q}
	m.read = func() reading {
		return reading{Name: q.Name(), Counted: "done", served: m.jobsDone.Load(), refused: m.jobsRefused.Load()}
	}
	return c.add(m)
}

func (c *Console) add(m *member) error {
	m.last = m.read()
	m.name = m.last.Name
	if _, taken := c.members.LoadOrStore(m.name, m); taken {
		return fmt.Errorf("admin: two guards are named %q; set Config.Name", m.name)
	}
	c.resetBlocks(m)
	c.followBlocks()
	c.reconcile()
	return nil
}

func (c *Console) member(name string) *member {
	found, _ := c.members.Load(name)
	m, _ := found.(*member)
	return m
}

func (c *Console) all() (members []*member) {
	for _, m := range c.members.Range {
		members = append(members, m.(*member))
	}
	slices.SortFunc(members, func(a, b *member) int { return cmp.Compare(a.name, b.name) })
	return members
}

// member is a registered guard or queue.
type member struct {
	name, kind string
	guard      Guard
	queue      *queue.Queue
	read       func() reading

	jobsDone, jobsRefused atomic.Uint64

	mu              sync.Mutex
	last            reading
	served, refused []uint64 // in each of the last seconds
}

// historyLength is the seconds that a chart shows.
const historyLength = 300

func (m *member) sample() {
	now := m.read()
	m.mu.Lock()
	defer m.mu.Unlock()
	from := max(0, len(m.served)+1-historyLength)
	m.served = append(m.served[from:], max(now.served, m.last.served)-m.last.served+uint64(now.goodput))
	m.refused = append(m.refused[from:], now.refused-m.last.refused)
	m.last = now
}
