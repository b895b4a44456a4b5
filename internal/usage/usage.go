// Package usage counts how much of something each client has lately used, so that a guard can tell
// who takes more than a share.
package usage

import (
	"math"

	"github.com/scupper-go/scupper/internal/evict"
)

const (
	// maxClients bounds a tally at about 40 kB. Light clients are forgotten first.
	maxClients = 1024

	// negligible is the use under which a client is forgotten.
	negligible = 0.25
)

// Tally is each client's use, by the hash of its name. Its owner says when the past fades. The zero
// value is ready to use, and it is not safe for concurrent use.
type Tally struct {
	byClient    map[uint64]float64
	total, most float64
}

// Add counts an amount against a client.
func (t *Tally) Add(client uint64, amount float64) {
	if t.byClient == nil {
		t.byClient = map[uint64]float64{}
	}
	if len(t.byClient) >= maxClients && t.Of(client) == 0 {
		t.total -= evict.Cheapest(t.byClient, func(used float64) float64 { return used })
	}
	t.byClient[client] += amount
	t.total += amount
	t.most = max(t.most, t.Of(client))
}

// Halve halves every client's use so many times.
func (t *Tally) Halve(times int) {
	t.total, t.most = 0, math.Ldexp(t.most, -times)
	for client, used := range t.byClient {
		used = math.Ldexp(used, -times)
		if used < negligible {
			delete(t.byClient, client)
			continue
		}
		t.byClient[client] = used
		t.total += used
	}
}

// Of returns a client's use, which is zero if it is unknown.
func (t *Tally) Of(client uint64) float64 { return t.byClient[client] }

// Most returns the use of the heaviest client.
func (t *Tally) Most() float64 { return t.most }

// Total returns the use of all clients together.
func (t *Tally) Total() float64 { return t.total }

// Clients returns how many clients are known.
func (t *Tally) Clients() int { return len(t.byClient) }
