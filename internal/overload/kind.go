package overload

import (
	"sync/atomic"
	"time"
)

const (
	// A kind is familiar after a few requests, and settled once its mean latency can be trusted.
	familiar, settled = 4, 24

	// unknownCost takes a kind that has never finished to be dear.
	unknownCost = 0.05

	// fastestMemory is how long a kind's best latency is believed. It has to lapse, since
	// requests refused because of it do not correct it.
	fastestMemory = 2 * time.Second
)

// kind is what is known of the requests that do one kind of work, for strangers or for regulars.
type kind struct {
	id   uint64 // odd for regulars
	name string

	// The calm path uses these, without the lock.
	brief                  atomic.Bool  // its requests may take a seat
	ordinary               atomic.Int64 // so many in flight are no surge
	needs                  atomic.Int64 // the least time that a request takes
	_                      [64]byte     // those are mostly read, and these written
	started, ended         atomic.Uint64
	count, micros, squares atomic.Uint64 // of the latencies since the last fold
	quickest               atomic.Int64  // of those

	usual
	lane        *lane // nil unless it has one of its own
	witness     witness
	lastOverdue bool // the last request that the witness heard of was

	refused, unstarted uint64
	counted            uint64 // the requests that arrivals includes
	folded             time.Duration

	arrivals, refusals recent
	timeouts, answers  recent  // requests that outlasted their clients, and those that did not
	favoured           recent  // the work that is asked for at a high priority
	surcharge          float64 // the mean cost that clients with dear requests have added

	fastest      [2]best // in this period and the one before
	fastestSince time.Duration
}

type best struct {
	latency time.Duration
	of      float64
}

func (k *kind) regular() bool { return k.id%2 == 1 }

// mixed reports whether some clients' requests cost far more than the kind's usually do.
func (k *kind) mixed() bool { return k.surcharge > k.cost() }

func (k *kind) inFlight() int {
	ended := k.ended.Load()
	return int(k.started.Load() - ended)
}

// endless reports whether many of a kind's requests have begun and none has ended, as with long polls.
func (k *kind) endless() bool { return k.ended.Load() == 0 && k.inFlight() > spare }

func (k *kind) demand(now time.Duration) demand {
	return demand{k.arrivals.at(now), k.rate() * recentMemory.Seconds()}
}

// samples are the sums over some latencies, in microseconds.
type samples struct {
	count, micros, squares uint64
	quickest               time.Duration // of those served; zero for none
}

func sampleOf(latency time.Duration, served bool) samples {
	micros := uint64(min(latency, time.Minute) / time.Microsecond)
	s := samples{count: 1, micros: micros, squares: micros * micros}
	if served {
		s.quickest = max(latency, 1)
	}
	return s
}

func (s *samples) merge(other samples) {
	*s = samples{s.count + other.count, s.micros + other.micros, s.squares + other.squares, lesser(s.quickest, other.quickest)}
}

// sample notes some latencies. It needs no lock.
func (k *kind) sample(s samples) {
	k.micros.Add(s.micros)
	k.squares.Add(s.squares)
	k.count.Add(s.count)
	if least := time.Duration(k.quickest.Load()); lesser(least, s.quickest) != least {
		k.quickest.Store(int64(s.quickest))
	}
}

// fold takes in what has been counted since the last fold, and returns the number of arrivals.
func (k *kind) fold(now time.Duration, troubled bool) float64 {
	asked, elapsed := k.started.Load()+k.unstarted, max(now-k.folded, 0)
	p := period{
		troubled: troubled, seconds: min(elapsed, calmMemory).Seconds(), arrivals: float64(asked - k.counted),
		inFlight: min(elapsed, foldInterval).Seconds() * float64(k.inFlight()),
	}
	var quickest time.Duration
	if k.count.Load() > 0 {
		p.latency = moments{float64(k.count.Swap(0)), float64(k.micros.Swap(0)) / 1e6, float64(k.squares.Swap(0)) / 1e12}
		quickest = time.Duration(k.quickest.Swap(0))
	}
	k.counted, k.folded = asked, now
	k.arrivals.add(now, p.arrivals)
	k.observe(p, quickest)
	k.ordinary.Store(int64(2 * k.calm.inFlight / max(k.calm.seconds, 1)))
	k.brief.Store(k.latency.count >= settled && k.latency.mean() < briefWork.Seconds())
	k.foldFastest(now, best{quickest, p.latency.count})
	return p.arrivals
}

func (k *kind) foldFastest(now time.Duration, latest best) {
	current, earlier := &k.fastest[0], &k.fastest[1]
	*current = best{lesser(current.latency, latest.latency), current.of + latest.of}
	if now-k.fastestSince >= 2*fastestMemory {
		k.fastest, k.fastestSince = [2]best{}, now
	} else if now-k.fastestSince >= fastestMemory {
		k.fastest, k.fastestSince = [2]best{1: k.fastest[0]}, now
	}
	needs := lesser(current.latency, earlier.latency)
	if current.of+earlier.of < 8 { // the best of so few may be far from the best possible
		needs = 0
	}
	k.needs.Store(int64(needs))
}
