package overload

import (
	"container/heap"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/scupper-go/scupper/internal/load"
)

// world is a discrete-event model of a one-core Go server behind a Core.
//
// As in the runtime, goroutines run in turn for up to 10 ms, one that has just
// been woken runs next, and sockets are polled only when nothing can run or 10 ms
// have passed.
type world struct {
	core   *Core
	random *rand.Rand
	now    time.Duration
	events events
	serial int

	runnable []task
	next     *task
	unpolled []task
	lastPoll time.Duration
	running  bool
	ticking  bool

	waiters map[*Ticket]func()
	samples map[string]load.Samples
}

// task is a goroutine's CPU work, and what it does when that is done.
type task struct {
	work time.Duration
	then func()
}

const (
	ms         = time.Millisecond
	preemption = 10 * ms
	pollBatch  = 128
	httpCost   = 15 * time.Microsecond // to read a request and write its answer
	deadline   = 500 * ms
	epoch      = time.Hour // a Core's clock stays above zero
)

func newWorld(seed uint64) *world {
	return &world{core: New(1, 0, seed), random: rand.New(rand.NewPCG(seed, 1)), now: epoch, waiters: map[*Ticket]func(){}, samples: map[string]load.Samples{}}
}

func (w *world) elapsed() time.Duration { return w.now - epoch }

type event struct {
	at     time.Duration
	serial int
	do     func()
}

type events []event

func (e events) Len() int      { return len(e) }
func (e events) Swap(i, j int) { e[i], e[j] = e[j], e[i] }
func (e *events) Push(x any)   { *e = append(*e, x.(event)) }
func (e events) Less(i, j int) bool {
	return e[i].at < e[j].at || e[i].at == e[j].at && e[i].serial < e[j].serial
}

func (e *events) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}

func (w *world) after(d time.Duration, do func()) {
	w.serial++
	heap.Push(&w.events, event{w.now + d, w.serial, do})
}

func (w *world) run(length time.Duration) {
	for len(w.events) > 0 && w.events[0].at <= epoch+length+2*deadline {
		e := heap.Pop(&w.events).(event)
		w.now = e.at
		e.do()
		w.schedule()
	}
}

func (w *world) wake(t task) {
	if w.next != nil {
		w.runnable = append(w.runnable, *w.next)
	}
	w.next = &t
}

func (w *world) schedule() {
	for !w.running {
		if w.next == nil && len(w.runnable) == 0 || w.now-w.lastPoll >= preemption {
			n := min(len(w.unpolled), pollBatch)
			w.runnable, w.unpolled, w.lastPoll = append(w.runnable, w.unpolled[:n]...), w.unpolled[n:], w.now
		}
		switch {
		case w.next != nil:
			t := *w.next
			w.next = nil
			w.execute(t)
		case len(w.runnable) > 0:
			t := w.runnable[0]
			w.runnable = w.runnable[1:]
			w.execute(t)
		default:
			return
		}
	}
}

// execute runs a task on the core, now.
func (w *world) execute(t task) {
	if t.work == 0 {
		t.then()
		return
	}
	w.running = true
	turn := min(t.work, preemption)
	w.after(turn, func() {
		w.running = false
		if t.work -= turn; t.work > 0 {
			w.runnable = append(w.runnable, t)
		} else {
			t.then()
		}
	})
}

// effects does what the Core has asked for.
func (w *world) effects() {
	if w.core.WantsProbe {
		w.core.WantsProbe = false
		w.wake(task{then: func() {
			w.unpolled = append(w.unpolled, task{4 * time.Microsecond, func() { w.core.ProbeBack(w.now); w.effects() }})
		}})
	}
	for _, t := range w.core.Decided {
		w.wake(task{then: w.waiters[t]})
		delete(w.waiters, t)
	}
	w.core.Decided = nil
	if !w.ticking && w.core.Busy(w.now) {
		w.ticking = true
		w.after(TickInterval, func() {
			w.wake(task{then: func() { w.ticking = false; w.core.Tick(w.now); w.effects() }})
		})
	}
}

// A handler serves a request whose client leaves at gone, and then calls done.
type handler func(gone time.Duration, done func())

// traffic is one kind of client. Zero fields mean one client on one route.
type traffic struct {
	name        string
	rate        float64
	from, until time.Duration
	handler     handler
	importance  int
	retry       bool
	keys        int // -1 for keys that are never seen twice
	routes      int

	// For a time, the rate is multiplied by surge.
	surge                 float64
	surgeFrom, surgeUntil time.Duration
}

func (w *world) send(tr traffic) {
	id, n := w.random.Uint64(), uint64(0)
	var arrive func()
	arrive = func() {
		if w.elapsed() >= tr.until {
			return
		}
		n++
		client, route := id, id
		if tr.keys != 0 {
			client += w.random.Uint64N(uint64(tr.keys))
		}
		if tr.routes > 0 {
			route += n % uint64(tr.routes)
		}
		index := len(w.samples[tr.name])
		w.samples[tr.name] = append(w.samples[tr.name], load.Sample{Due: w.elapsed()})
		due := w.now
		w.unpolled = append(w.unpolled, task{httpCost, func() {
			w.serve(&tr, rand.NewPCG(client, 0).Uint64(), route, due+deadline, func(status int) {
				if w.now <= due+deadline {
					w.samples[tr.name][index].Status, w.samples[tr.name][index].Latency = status, w.now-due
				}
			})
		}})
		rate := tr.rate
		if tr.surge > 0 && w.elapsed() >= tr.surgeFrom && (tr.surgeUntil == 0 || w.elapsed() < tr.surgeUntil) {
			rate *= tr.surge
		}
		w.after(time.Duration(w.random.ExpFloat64()/rate*float64(time.Second)), arrive)
	}
	w.after(tr.from, arrive)
}

func (w *world) serve(tr *traffic, client, route uint64, gone time.Duration, answer func(status int)) {
	t := &Ticket{Favoured: tr.importance > 0}
	proceed := func() {
		w.effects()
		if t.Verdict != Admitted {
			answer(503)
			return
		}
		tr.handler(gone, func() {
			outcome := Served
			if w.now >= gone {
				outcome = Late
			}
			w.core.Finish(t, w.now, outcome)
			w.effects()
			if outcome == Served {
				answer(200)
			}
		})
	}
	if w.core.Arrive(t, w.now, client, route); t.Verdict == Undecided {
		w.core.Wait(t, w.now, tr.importance, tr.retry)
		if t.Verdict == Undecided || slices.Contains(w.core.Decided, t) {
			w.waiters[t] = func() {
				if t.Verdict == Admitted {
					w.core.Run(t, w.now)
				}
				proceed()
			}
			w.effects()
			return
		}
	}
	proceed()
}

// burn uses the CPU.
func (w *world) burn(work time.Duration) handler {
	return func(_ time.Duration, done func()) { w.execute(task{work, done}) }
}

// sleep waits on something that never queues, or until the client leaves.
func (w *world) sleep(latency func() time.Duration) handler {
	return func(gone time.Duration, done func()) {
		w.after(min(latency(), max(gone-w.now, 0)), func() { w.unpolled = append(w.unpolled, task{then: done}) })
	}
}

// then runs one handler after another.
func (first handler) then(second handler) handler {
	return func(gone time.Duration, done func()) { first(gone, func() { second(gone, done) }) }
}

// either picks a handler at random for each request.
func (w *world) either(share float64, a, b handler) handler {
	return func(gone time.Duration, done func()) {
		if w.random.Float64() < share {
			a(gone, done)
		} else {
			b(gone, done)
		}
	}
}

// pool is a database's connections.
type pool struct {
	slots    int
	latency  func() time.Duration
	stubborn bool // waiters stay when their client leaves
	unfair   bool // waiters are picked at random, as in database/sql
}

func (w *world) pool(p pool) handler { return w.sharedPool(p)(p.latency) }

// sharedPool returns a maker of handlers that hold a slot for different times.
func (w *world) sharedPool(p pool) func(latency func() time.Duration) handler {
	type waiter struct {
		latency func() time.Duration
		done    func()
		settled bool
	}
	var queue []*waiter
	var fill func()
	fill = func() {
		for p.slots > 0 && len(queue) > 0 {
			if p.unfair {
				i := w.random.IntN(len(queue))
				queue[0], queue[i] = queue[i], queue[0]
			}
			next := queue[0]
			if queue = queue[1:]; !next.settled {
				next.settled = true
				p.slots--
				w.after(next.latency(), func() {
					p.slots++
					fill()
					w.unpolled = append(w.unpolled, task{then: next.done})
				})
			}
		}
	}
	join := func(me *waiter, gone time.Duration) {
		queue = append(queue, me)
		if fill(); !me.settled && !p.stubborn {
			w.after(max(gone-w.now, 0), func() {
				if !me.settled {
					me.settled = true
					w.unpolled = append(w.unpolled, task{then: me.done})
				}
			})
		}
	}
	return func(latency func() time.Duration) handler {
		return func(gone time.Duration, done func()) { join(&waiter{latency: latency, done: done}, gone) }
	}
}

// hog is a background goroutine that never blocks.
func (w *world) hog() { w.runnable = append(w.runnable, task{work: time.Hour}) }

func always(d time.Duration) func() time.Duration { return func() time.Duration { return d } }
