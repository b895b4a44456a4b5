package overload

import (
	"sync/atomic"
	"time"
)

const (
	// briefWork is so short that the cores would spend much of it on taking turns at a kind's counters.
	briefWork = 50 * time.Microsecond

	// seatBatch is how many requests a seat counts before it tells their kind.
	seatBatch = 256
)

// seat counts brief requests for one core, one at a time. A request in a seat cannot be part of a surge,
// but there are only as many seats as cores.
type seat struct {
	state atomic.Uint32

	// These belong to whoever has taken the seat.
	kind    *kind
	samples samples

	_ [80]byte // seats share no cache line
}

// The states of a seat.
const (
	vacant = iota
	occupied
	swept
)

// takeSeat admits a brief request, if the seat of its stripe is vacant. If not, the stripe moves on to the next.
func (c *Core) takeSeat(t *Ticket, now time.Duration) bool {
	if !t.kind.brief.Load() || t.Priority > 0 {
		return false
	}
	s := &c.seats[t.Stripe%uint32(len(c.seats))]
	if s.state.Load() != vacant || !s.state.CompareAndSwap(vacant, occupied) {
		t.Stripe++
		return false
	}
	t.seat, t.Verdict, t.admitted, t.started = s, Admitted, now, now
	return true
}

// leaveSeat ends a request that was served. It counts any other as running, and reports false.
func (c *Core) leaveSeat(t *Ticket, now time.Duration, outcome Outcome) bool {
	s := t.seat
	t.seat = nil
	if outcome != Served {
		s.state.Store(vacant)
		t.kind.started.Add(1)
		return false
	}
	if s.kind != t.kind || s.samples.count >= seatBatch {
		s.flush()
	}
	s.kind = t.kind
	s.samples.merge(sampleOf(t.age(now), true))
	s.state.Store(vacant)
	c.enrol(t, now)
	return true
}

func (s *seat) flush() {
	if k := s.kind; k != nil {
		k.started.Add(s.samples.count)
		k.ended.Add(s.samples.count)
		k.sample(s.samples)
		s.kind, s.samples = nil, samples{}
	}
}

// sweepSeats flushes the vacant seats, and returns the number that are occupied.
func (c *Core) sweepSeats() (taken int) {
	for i := range c.seats {
		if s := &c.seats[i]; s.state.CompareAndSwap(vacant, swept) {
			s.flush()
			s.state.Store(vacant)
		} else {
			taken++
		}
	}
	return taken
}
