package listener

import (
	"math/rand/v2"
	"net/netip"
	"testing"
	"time"

	. "github.com/scupper-go/scupper/internal/testkit"
)

// machine is cores that handshakes and other work share. Handshakes go first, which is the worst
// case, and other work that finds no room within 10 ms is lost. Demands are shares of the CPU.
type machine struct {
	pacer
	cores            int
	random           *rand.Rand
	now, total, owed time.Duration
	queued           time.Duration
	waiting          int
	arriving         float64
}

func newMachine(cores int, seed uint64) *machine {
	return &machine{cores: cores, random: rand.New(rand.NewPCG(seed, 0))}
}

// run returns the shares of the CPU that each kind of work got, and for how long a handshake was held back.
func (m *machine) run(length time.Duration, handshakes, others float64) (gotHandshakes, gotOthers float64, held time.Duration) {
	const step = time.Millisecond
	room := step * time.Duration(m.cores)
	for end := m.now + length; m.now < end; m.now += step {
		if m.due(m.now) {
			m.adjust(m.now, cpuUse{used: m.total, cores: m.cores})
		}
		for m.arriving += 2 * m.random.Float64() * handshakes * float64(m.cores); m.arriving >= 1; m.arriving-- {
			m.waiting++
		}
		for ; m.waiting > 0 && m.owed < 4*room && m.wait(m.now) == 0; m.waiting-- {
			m.start(m.now)
			m.owed += step/2 + time.Duration(m.random.Int64N(int64(step)))
		}
		if m.waiting > 0 && m.wait(m.now) > 0 {
			held += step
		}
		signed := min(m.owed, room)
		m.queued = min(m.queued+time.Duration(others*float64(room)), 10*room)
		served := min(m.queued, room-signed)
		m.queued -= served
		m.owed -= signed
		m.charge(signed)
		m.total += signed + served
		gotHandshakes += float64(signed) / float64(length) / float64(m.cores)
		gotOthers += float64(served) / float64(length) / float64(m.cores)
	}
	return gotHandshakes, gotOthers, held
}

func TestPacer(t *testing.T) {
	for _, c := range []struct {
		name                     string
		handshakes, others       float64
		minHandshakes, minOthers float64
		neverHeld                bool
	}{
		{"a healthy server is left alone", 0.3, 0.4, 0.27, 0.3, true},
		{"a flood leaves other work its room", 2, 0.5, 0.25, 0.4, false},
		{"a flood has an idle CPU to itself", 2, 0, 0.93, 0, false},
		{"new clients get in however busy the server is", 2, 1, 0.09, 0.85, false},
		{"a few handshakes are not blamed for an overload", 0.03, 1, 0.025, 0.9, true},
	} {
		for seed := range uint64(12) {
			m := newMachine(1<<(seed%4), seed)
			m.run(time.Second, c.handshakes, c.others)
			handshakes, others, held := m.run(5*time.Second, c.handshakes, c.others)
			if handshakes < c.minHandshakes || others < c.minOthers || c.neverHeld && held > 0 {
				t.Errorf("%s, seed %d: handshakes got %.2f, others %.2f; held for %v", c.name, seed, handshakes, others, held)
			}
		}
	}
}

func TestPacingEndsWithTheFlood(t *testing.T) {
	m := newMachine(2, 1)
	m.run(2*time.Second, 2, 0.5)
	m.waiting = 0
	m.run(3*window, 0, 0.5)
	Equal(t, "interval", m.interval, 0)
}

func TestQueueServesEveryAddressAndEvictsTheGreediest(t *testing.T) {
	var q fairQueue
	from := func(address string) *waiter {
		w := &waiter{conn: &conn{address: netip.MustParseAddr(address)}}
		q.push(w)
		return w
	}
	polite, oldest := from("192.0.2.1"), from("192.0.2.2")
	for range 100 {
		from("192.0.2.2")
	}
	newest, late := from("192.0.2.2"), from("192.0.2.3")
	Equal(t, "evicted", q.evict(), oldest)
	for _, want := range []*waiter{polite, late, newest} {
		Equal(t, "served", q.pop(), want)
	}
	Equal(t, "removed twice", q.remove(late), false)
	Equal(t, "length", q.length, 100)
}
