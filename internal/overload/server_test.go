package overload_test

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/scupper-go/scupper/internal/overload"
)

// httpCost is the CPU that it takes to read a request and write its answer.
const httpCost = 15 * time.Microsecond

// server is a machine behind a Core, wired as package shed wires it.
type server struct {
	machine
	core              *overload.Core // nil for no guard
	ticking           bool
	decided, recalled []*request
}

func newServer(seed uint64, cores int, guarded bool) *server {
	s := &server{machine: machine{random: rand.New(rand.NewPCG(seed, 1)), now: epoch, idleCores: cores}}
	if guarded {
		s.core = overload.New(cores, 0)
	}
	return s
}

// A handler serves a request, and then calls done.
type handler func(r *request, done func())

// request is one request and its fate.
type request struct {
	overload.Ticket
	server  *server
	traffic *traffic
	route   uint64
	sent    time.Duration // since the start
	work    time.Duration // what it takes of the bottleneck

	recalled  bool
	cancelled bool   // its context is
	gone      bool   // its client is
	onCancel  func() // of whatever it is blocked in

	served, refused bool
	latency         time.Duration
}

func (r *request) Decided() { r.server.decided = append(r.server.decided, r) }

func (r *request) Recall() bool {
	r.recalled = !r.traffic.post
	if r.recalled {
		r.server.recalled = append(r.server.recalled, r)
	}
	return r.recalled
}

func (r *request) cancel() {
	r.cancelled = true
	if f := r.onCancel; f != nil {
		r.onCancel = nil
		f()
	}
}

// accept takes a request from its socket.
func (s *server) accept(r *request) {
	s.after(r.traffic.patience, func() {
		r.gone = true
		if !r.traffic.post || r.Verdict == overload.Admitted { // HTTP/1 sees nothing while a body is unread
			r.cancel()
		}
	})
	s.receive(task{work: httpCost, then: func() { s.arrive(r) }})
}

func (s *server) arrive(r *request) {
	if s.core == nil {
		r.Verdict = overload.Admitted
		s.serve(r)
		return
	}
	if r.cancelled {
		return
	}
	r.Owner = r
	s.core.Identify(&r.Ticket, s.now, r.route, func() string { return fmt.Sprint(r.route) })
	if r.traffic.deadline {
		r.Deadline = s.now + r.traffic.patience
	}
	if !s.core.Enter(&r.Ticket, s.now) {
		s.core.Arrive(&r.Ticket, s.now)
	}
	if r.Verdict == overload.Undecided && s.core.Wait(&r.Ticket, s.now) {
		r.onCancel = func() { s.core.Leave(&r.Ticket, s.now) }
		s.effects(false)
		return
	}
	s.effects(r.Verdict == overload.Admitted)
	s.serve(r)
}

func (s *server) serve(r *request) {
	if r.Verdict != overload.Admitted {
		r.refused = true
		return
	}
	r.cancelled = r.cancelled || r.gone
	r.traffic.handler(r, func() {
		r.onCancel, r.latency = nil, s.elapsed()-r.sent
		r.refused = r.recalled
		r.served = !r.gone && !r.refused
		outcome := overload.Served
		if r.gone {
			outcome = overload.Late
		}
		if s.core != nil && !s.core.Exit(&r.Ticket, s.now, outcome) {
			s.core.Finish(&r.Ticket, s.now, outcome)
			s.effects(false)
		}
	})
}

// effects does what the Core has asked for.
func (s *server) effects(admitted bool) {
	woken, decided := false, s.decided
	s.decided = nil
	for _, r := range decided {
		woken = woken || r.Verdict == overload.Admitted
	}
	if (admitted || woken) && s.core.ProbeDue(s.now, woken) {
		s.wake(task{then: func() {
			s.receive(task{work: 4 * time.Microsecond, then: func() {
				s.core.ProbeBack(s.now)
				s.effects(false)
			}})
		}})
	}
	for _, r := range decided {
		r.onCancel = nil
		s.wake(task{then: func() {
			if r.Verdict == overload.Admitted {
				s.core.Run(&r.Ticket, s.now)
				s.effects(false)
			}
			s.serve(r)
		}})
	}
	for len(s.recalled) > 0 {
		r := s.recalled[0]
		s.recalled = s.recalled[1:]
		r.cancel()
	}
	if !s.ticking && s.core.Busy(s.now) {
		s.ticking = true
		s.after(overload.TickInterval, func() {
			s.wake(task{then: func() {
				s.ticking = false
				s.effects(s.core.Tick(s.now))
			}})
		})
	}
}
