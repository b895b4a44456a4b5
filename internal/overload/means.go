package overload

import (
	"math"
	"time"
)

// decayed fades value with the given time constant. The series is cheaper than an
// exponential, and close to it for as long as much is left.
func decayed(value float64, elapsed, memory time.Duration) float64 {
	x := float64(max(elapsed, 0)) * (1 / float64(memory)) // a constant, once inlined
	return value / (1 + x*(1+x*(1.0/2+x/6)))
}

// cheaper is how many times less a request must cost than the typical one, to count as cheap.
const cheaper = 4

// recentMemory is long enough to average over several slices of the CPU.
const recentMemory = 200 * time.Millisecond

// recent is a sum that fades with recentMemory.
type recent struct {
	sum  float64
	last time.Duration
}

func (r *recent) at(now time.Duration) float64 { return decayed(r.sum, now-r.last, recentMemory) }

func (r *recent) add(now time.Duration, value float64) { r.sum, r.last = r.at(now)+value, now }

// rate returns what has lately been added in a second.
func (r *recent) rate(now time.Duration) float64 { return r.at(now) / recentMemory.Seconds() }

// moments describe a set of latencies, in seconds.
type moments struct{ count, sum, squares float64 }

func (m *moments) add(x float64) { m.merge(moments{1, x, x * x}) }

func (m *moments) merge(other moments) {
	m.count, m.sum, m.squares = m.count+other.count, m.sum+other.sum, m.squares+other.squares
}

// trim makes the set weigh as much as count samples at most.
func (m *moments) trim(count float64) {
	if share := count / m.count; share < 1 {
		*m = moments{count, m.sum * share, m.squares * share}
	}
}

func (m *moments) mean() float64 { return m.sum / max(m.count, 1) }

func (m *moments) deviation() float64 {
	return math.Sqrt(max(m.squares/max(m.count, 1)-m.mean()*m.mean(), 0))
}

// dwarf reports whether a cost is far below those that make up most of the sum.
func (m *moments) dwarf(cost float64) bool { return cost*cheaper < m.typical() }

// typical returns the size of the values that make up most of the sum.
func (m *moments) typical() float64 { return m.squares / max(m.sum, 1e-9) }

// doubt returns the standard error of the mean.
func (m *moments) doubt() float64 { return m.deviation() / math.Sqrt(max(m.count-1, 1)) }

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

// lesser returns the lesser of two times, of which zero is unknown.
func lesser(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}

const mixMemory = 500 * time.Millisecond

// mix is the costs of the requests that arrived lately.
type mix struct {
	moments
	last time.Duration
}

func (m *mix) add(now time.Duration, cost float64) {
	m.trim(decayed(m.count, now-m.last, mixMemory))
	m.moments.add(cost)
	m.last = now
}

// rate returns the requests that were arriving in a second, as of the last one.
func (m *mix) rate() float64 { return m.count / mixMemory.Seconds() }

// load returns the seconds of work that arrive in a second.
func (m *mix) load(now time.Duration) float64 {
	return decayed(m.sum, now-m.last, mixMemory) / mixMemory.Seconds()
}
