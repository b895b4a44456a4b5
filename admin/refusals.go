package admin

import (
	"cmp"
	"hash/maphash"
	"slices"
	"sync"

	"github.com/scupper-go/scupper/internal/digest"
	"github.com/scupper-go/scupper/keyfunc"
)

const (
	maxKeyLength = 256
	mostRefused  = 20
)

// refusals finds the clients refused most, in fixed memory. Each slot holds a majority
// vote among the keys that hash to it, so one-off keys cancel each other out.
type refusals struct {
	seed  maphash.Seed
	slots [1024]struct {
		mu    sync.Mutex
		guard string
		key   []byte
		lead  int
	}
}

func (t *refusals) add(guard, key string) {
	if key == "" || key == keyfunc.Ambiguous || len(key) > maxKeyLength {
		return
	}
	s := &t.slots[maphash.Comparable(t.seed, [2]string{guard, key})%uint64(len(t.slots))]
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.lead == 0:
		s.guard, s.key, s.lead = guard, append(s.key[:0], key...), 1
	case s.guard == guard && string(s.key) == key:
		s.lead++
	default:
		s.lead--
	}
}

// fade halves the counts, so that they tell of the last few minutes.
func (t *refusals) fade() {
	for i := range t.slots {
		s := &t.slots[i]
		s.mu.Lock()
		s.lead /= 2
		s.mu.Unlock()
	}
}

type client struct {
	Guard    string `json:"guard"`
	Shown    string `json:"client"`
	Hash     string `json:"hash"`
	Refusals int    `json:"refusals"`
	key      string
}

// list returns the clients, most refused first.
func (t *refusals) list() []client {
	clients := []client{}
	for i := range t.slots {
		s := &t.slots[i]
		s.mu.Lock()
		c := client{Guard: s.guard, Refusals: s.lead, key: string(s.key)}
		s.mu.Unlock()
		if c.key != "" {
			c.Shown, c.Hash = digest.UnlessAddress(c.key), digest.Of(c.key)
			clients = append(clients, c)
		}
	}
	slices.SortFunc(clients, func(a, b client) int { return cmp.Compare(b.Refusals, a.Refusals) })
	return clients
}

func (t *refusals) top() []client {
	clients := slices.DeleteFunc(t.list(), func(c client) bool { return c.Refusals == 0 })
	return clients[:min(len(clients), mostRefused)]
}

// keyOf returns the key with a hash, or "" if it is not here.
func (t *refusals) keyOf(hash string) string {
	for _, c := range t.list() {
		if c.Hash == hash {
			return c.key
		}
	}
	return ""
}
