package overload_test

import (
	"math"
	"time"
)

// A cost says how long the next request takes.
type cost func() time.Duration

func always(d time.Duration) cost { return func() time.Duration { return d } }

// logNormal returns costs with a mean and a tail, up to a limit.
func (s *server) logNormal(mean time.Duration, sigma float64, limit time.Duration) cost {
	return func() time.Duration {
		return min(time.Duration(float64(mean)*math.Exp(sigma*s.random.NormFloat64()-sigma*sigma/2)), limit)
	}
}

// A resource turns a cost into a handler that spends it there.
type resource func(cost) handler

// cpu is work in the handler's goroutine, which ignores its context.
func (s *server) cpu(takes cost) handler {
	return func(r *request, done func()) {
		r.work = takes()
		s.execute(task{work: r.work, then: done})
	}
}

// embedded is work in a child goroutine that watches the context, as in an embedded database.
func (s *server) embedded(takes cost) handler {
	return func(r *request, done func()) {
		r.work = takes()
		s.wake(task{work: r.work, stop: &r.cancelled, then: func() { s.wake(task{then: done}) }})
	}
}

// sleep waits on something that never queues, or until the context ends.
func (s *server) sleep(takes cost) handler {
	return func(r *request, done func()) {
		over := false
		end := func() {
			if !over {
				over, r.onCancel = true, nil
				s.receive(task{then: done})
			}
		}
		r.onCancel = end
		s.after(takes(), end)
		if r.cancelled {
			end()
		}
	}
}

// slowClient is a wait for an upload, or for the client to read.
func (s *server) slowClient(takes cost) handler {
	return func(r *request, done func()) {
		r.Pause(s.now)
		s.sleep(takes)(r, func() {
			r.Resume(s.now)
			done()
		})
	}
}

// then runs one handler after another.
func (first handler) then(second handler) handler {
	return func(r *request, done func()) { first(r, func() { second(r, done) }) }
}

// either picks a handler at random for each request.
func (s *server) either(share float64, a, b handler) handler {
	return func(r *request, done func()) {
		if s.random.Float64() < share {
			a(r, done)
		} else {
			b(r, done)
		}
	}
}

// pool is a database's connections.
type pool struct {
	slots    int
	stubborn bool // waiters stay when their context ends
	random   bool // waiters are picked at random, as in database/sql
}

func (s *server) pool(p pool) resource {
	type waiter struct {
		r       *request
		takes   cost
		done    func()
		settled bool
	}
	var queue []*waiter
	var fill func()
	fill = func() {
		for p.slots > 0 && len(queue) > 0 {
			if p.random {
				i := s.random.IntN(len(queue))
				queue[0], queue[i] = queue[i], queue[0]
			}
			next := queue[0]
			queue = queue[1:]
			if next.settled {
				continue
			}
			next.settled, next.r.onCancel = true, nil
			p.slots--
			next.r.work = next.takes()
			s.after(next.r.work, func() {
				p.slots++
				fill()
				s.receive(task{then: next.done})
			})
		}
	}
	return func(takes cost) handler {
		return func(r *request, done func()) {
			if r.cancelled && !p.stubborn {
				done()
				return
			}
			me := &waiter{r: r, takes: takes, done: done}
			queue = append(queue, me)
			if !p.stubborn {
				r.onCancel = func() {
					me.settled = true
					s.wake(task{then: done})
				}
			}
			fill()
		}
	}
}

// thrashing is a database with no pool, which shares its cores among all queries and gets less
// done the more there are beyond that. A query ends when its context does.
func (s *server) thrashing(cores int) resource {
	type query struct {
		r    *request
		left float64
		done func()
	}
	var (
		running []*query
		last    time.Duration
		plan    int
		advance func()
	)
	speed := func() float64 {
		over := max(float64(len(running))/float64(cores), 1)
		return 1 / over / (1 + 0.15*(over-1))
	}
	advance = func() {
		progress, still, soonest := float64(s.now-last)*speed(), running[:0], math.Inf(1)
		for _, q := range running {
			q.left -= progress
			if q.left < 1000 || q.r.cancelled {
				q.r.onCancel = nil
				s.receive(task{then: q.done})
			} else {
				still, soonest = append(still, q), min(soonest, q.left)
			}
		}
		running, last = still, s.now
		plan++
		if mine := plan; len(running) > 0 {
			s.after(time.Duration(soonest/speed()), func() {
				if mine == plan {
					advance()
				}
			})
		}
	}
	return func(takes cost) handler {
		return func(r *request, done func()) {
			advance()
			r.work, r.onCancel = takes(), advance
			running = append(running, &query{r, float64(r.work), done})
			advance()
		}
	}
}

// hog is a background goroutine that never blocks.
func (s *server) hog() { s.runnable = append(s.runnable, task{work: time.Hour}) }
