package overload_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/scupper-go/scupper/internal/overload"
)

// traffic is one kind of client. Its requests arrive at random.
type traffic struct {
	rate        float64
	shape       func(time.Duration) float64 // multiplies the rate at each time, by 1 at most
	burst       int                         // requests that arrive together
	from, until time.Duration
	handler     handler

	firstKey, keys     uint64 // zero keys means one
	firstRoute, routes uint64
	priority           int
	retry              bool
	post               bool // it has a body, and cannot be recalled
	patience           time.Duration
	deadline           bool // the server knows the patience

	requests requests
}

func hash(n uint64) uint64 { return rand.NewPCG(n, 0).Uint64() }

// send starts the traffic. The arrivals do not depend on what the server does.
func (s *server) send(tr traffic) *traffic {
	random, burst := rand.New(rand.NewPCG(s.random.Uint64(), 2)), max(tr.burst, 1)
	tr.patience = cmp.Or(tr.patience, 500*ms)
	var next func()
	arrive := func() {
		if s.elapsed() >= tr.until {
			return
		}
		if tr.shape == nil || random.Float64() < tr.shape(s.elapsed()) {
			for range burst {
				r := &request{server: s, traffic: &tr, sent: s.elapsed(), route: hash(tr.firstRoute + random.Uint64N(max(tr.routes, 1)))}
				r.Ticket = overload.Ticket{Client: hash(tr.firstKey + random.Uint64N(max(tr.keys, 1))), Priority: tr.priority, Retry: tr.retry}
				tr.requests = append(tr.requests, r)
				s.accept(r)
			}
		}
		next()
	}
	next = func() { s.after(time.Duration(random.ExpFloat64()/tr.rate*float64(burst)*float64(sec)), arrive) }
	s.after(tr.from-s.elapsed(), next)
	return &tr
}

type requests []*request

// between returns the requests sent from one time up to another.
func (all requests) between(from, until time.Duration) requests {
	return slices.DeleteFunc(slices.Clone(all), func(r *request) bool { return r.sent < from || r.sent >= until })
}

func (all requests) percent(match func(*request) bool) float64 {
	count := 0
	for _, r := range all {
		if match(r) {
			count++
		}
	}
	return 100 * float64(count) / float64(max(len(all), 1))
}

func (all requests) served() float64  { return all.percent(func(r *request) bool { return r.served }) }
func (all requests) refused() float64 { return all.percent(func(r *request) bool { return r.refused }) }

// work returns the seconds of the bottleneck that went to answers in time.
func (all requests) work() (total float64) {
	for _, r := range all {
		if r.served {
			total += r.work.Seconds()
		}
	}
	return total
}

// quantile is of the latencies of those served.
func (all requests) quantile(q float64) time.Duration {
	var latencies []time.Duration
	for _, r := range all {
		if r.served {
			latencies = append(latencies, r.latency)
		}
	}
	return quantile(latencies, q)
}

func quantile[T cmp.Ordered](values []T, q float64) (value T) {
	if len(values) == 0 {
		return value
	}
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)-1))]
}
