package overload_test

import (
	"math/rand/v2"
	"time"
)

const (
	ms, sec    = time.Millisecond, time.Second
	preemption = 10 * ms
	pollBatch  = 128
	epoch      = time.Hour // a Core's clock stays above this
)

// machine is a discrete-event model of the Go runtime. Goroutines run in turn for up to 10 ms,
// one that has just been woken runs next, and sockets are polled only when a core has nothing
// to run or 10 ms have passed.
type machine struct {
	random *rand.Rand
	now    time.Duration
	events []event // a heap
	serial int

	idleCores int
	next      []task // at most one
	runnable  []task
	unpolled  []task
	lastPoll  time.Duration
}

// task is a goroutine's CPU work, and what it does when that is done.
type task struct {
	work time.Duration
	then func()
	stop *bool // cuts the work short once true
}

type event struct {
	at     time.Duration
	serial int
	do     func()
}

func (e *event) before(other *event) bool {
	return e.at < other.at || e.at == other.at && e.serial < other.serial
}

func (m *machine) elapsed() time.Duration { return m.now - epoch }

func (m *machine) after(d time.Duration, do func()) {
	m.serial++
	m.events = append(m.events, event{m.now + max(d, 0), m.serial, do})
	for i := len(m.events) - 1; i > 0 && m.events[i].before(&m.events[(i-1)/2]); i = (i - 1) / 2 {
		m.events[i], m.events[(i-1)/2] = m.events[(i-1)/2], m.events[i]
	}
}

func (m *machine) pop() event {
	first, last := m.events[0], len(m.events)-1
	m.events[0], m.events = m.events[last], m.events[:last]
	for i, child := 0, 1; child < last; i, child = child, 2*child+1 {
		if child+1 < last && m.events[child+1].before(&m.events[child]) {
			child++
		}
		if !m.events[child].before(&m.events[i]) {
			break
		}
		m.events[i], m.events[child] = m.events[child], m.events[i]
	}
	return first
}

func (m *machine) runUntil(end time.Duration) {
	for len(m.events) > 0 && m.events[0].at <= epoch+end {
		e := m.pop()
		m.now = e.at
		e.do()
		m.schedule()
	}
}

// wake readies a goroutine from another one, or from a timer.
func (m *machine) wake(t task) {
	m.runnable = append(m.runnable, m.next...)
	m.next = append(m.next[:0], t)
}

// receive readies a goroutine that waits on a socket.
func (m *machine) receive(t task) { m.unpolled = append(m.unpolled, t) }

func (m *machine) schedule() {
	for m.idleCores > 0 {
		if len(m.next)+len(m.runnable) == 0 || m.now-m.lastPoll >= preemption {
			n := min(len(m.unpolled), pollBatch)
			m.runnable, m.unpolled, m.lastPoll = append(m.runnable, m.unpolled[:n]...), m.unpolled[n:], m.now
		}
		var t task
		switch {
		case len(m.next) > 0:
			t, m.next = m.next[0], m.next[:0]
		case len(m.runnable) > 0:
			t, m.runnable = m.runnable[0], m.runnable[1:]
		default:
			return
		}
		m.execute(t)
	}
}

// execute runs a task now, on the core of the goroutine that calls it.
func (m *machine) execute(t task) {
	if t.work == 0 || t.stop != nil && *t.stop {
		t.then()
		return
	}
	m.idleCores--
	turn := min(t.work, preemption)
	t.work -= turn
	m.after(turn, func() {
		m.idleCores++
		if t.work > 0 {
			m.runnable = append(m.runnable, t)
		} else {
			t.then()
		}
	})
}
