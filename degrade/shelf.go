package degrade

import (
	"hash/maphash"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"
)

// shelf is the kept responses. otter evicts by frequency, so a flood of one-off URLs
// does not push out the popular pages.
type shelf struct {
	entries *otter.Cache[entryKey, *entry]

	// copying is the bytes of responses on their way in. They may take a quarter of
	// the cap, and the entries the rest.
	copying    atomic.Int64
	maxCopying int64

	// written is the count of writes at the last one to any URL of the same hash. It
	// keeps a read that a write has overtaken from putting the old page back.
	writes  atomic.Uint64
	written [1024]atomic.Uint64
	seed    maphash.Seed

	mu      sync.RWMutex
	pages   map[address]*page
	stocked atomic.Bool // there has been a page
}

// address is a URL. Those that we serve and those that we call never meet, whatever
// Host a client sends.
type address struct {
	host, path, query string
	secure, outgoing  bool
}

// page is what the entries of one URL share. Removing it from the table invalidates
// all of them, whoever they are for.
type page struct {
	address address
	vary    []string
	entries int
	public  atomic.Bool // it has had an entry for everyone
}

// audience is who may be given an entry. Its zero value is everyone.
type audience struct {
	cache *Cache
	user  string
	path  string // as the route saw it, after any rewriting
}

type entryKey struct {
	page     *page
	audience audience
	variant  string
}

// entry is a complete 200.
type entry struct {
	header []field
	body   []byte
	weight int

	born        time.Duration // less the Age that it came with
	onError     time.Duration // the greatest age at which it may stand in for an error
	nextRefresh atomic.Int64
}

// field is a header that the handler set.
type field struct {
	name     string
	values   []string
	appended bool // to what a middleware further out had set
}

// entryOverhead is the memory of an entry's bookkeeping, with room to spare.
const entryOverhead = 768

func newShelf(maxBytes int) (*shelf, error) {
	s := &shelf{seed: maphash.MakeSeed(), pages: map[address]*page{}, maxCopying: int64(maxBytes / 4)}
	var err error
	s.entries, err = otter.New(&otter.Options[entryKey, *entry]{
		MaximumWeight:    uint64(maxBytes - maxBytes/4),
		Weigher:          func(_ entryKey, e *entry) uint32 { return uint32(e.weight) },
		OnAtomicDeletion: func(event otter.DeletionEvent[entryKey, *entry]) { s.release(event.Key.page) },
		Executor:         func(work func()) { work() }, // so that eviction keeps up, with no goroutine
	})
	return s, err
}

func (s *shelf) size() (entries, bytes int) {
	s.entries.CleanUp()
	return s.entries.EstimatedSize(), int(s.entries.WeightedSize())
}

// key returns the key of a request's public entry, and false if its URL has none at all.
func (s *shelf) key(at address, request http.Header) (entryKey, bool) {
	if !s.stocked.Load() {
		return entryKey{}, false
	}
	s.mu.RLock()
	p := s.pages[at]
	if p == nil {
		s.mu.RUnlock()
		return entryKey{}, false
	}
	vary := p.vary
	s.mu.RUnlock()
	return entryKey{p, audience{}, variant(vary, request)}, true
}

func (s *shelf) get(key entryKey) *entry {
	if key.audience.cache == nil && !key.page.public.Load() {
		return nil
	}
	e, _ := s.entries.GetIfPresent(key)
	return e
}

// put keeps an entry, unless its URL has been written to since the count of writes
// was as given.
func (s *shelf) put(at address, who audience, vary []string, variant string, writes uint64, e *entry) {
	s.stocked.Store(true) // first, so that a write that the check misses finds the page
	s.mu.Lock()
	if s.lastWrite(at).Load() > writes {
		s.mu.Unlock()
		return
	}
	p := s.pages[at]
	if p == nil { // the texts may be parts of a much longer one
		p = &page{address: address{strings.Clone(at.host), strings.Clone(at.path), strings.Clone(at.query), at.secure, at.outgoing}}
		s.pages[p.address] = p
	}
	if p.entries++; !slices.Equal(p.vary, vary) {
		p.vary = vary
	}
	s.mu.Unlock()
	if who.cache == nil {
		p.public.Store(true)
	}

	who.user, who.path = strings.Clone(who.user), strings.Clone(who.path)
	e.weight = entryOverhead + cap(e.body) + len(at.host) + len(at.path) + len(at.query) + len(who.user) + len(who.path) + len(variant)
	for _, f := range e.header {
		for _, value := range f.values {
			e.weight += 64 + len(f.name) + len(value)
		}
	}
	s.entries.Set(entryKey{p, who, variant}, e)
}

func (s *shelf) release(p *page) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p.entries--; p.entries == 0 && s.pages[p.address] == p {
		delete(s.pages, p.address)
	}
}

// invalidate makes every entry of a URL unreachable. They are evicted in time.
func (s *shelf) invalidate(at address) {
	last, count := s.lastWrite(at), s.writes.Add(1)
	for seen := last.Load(); seen < count && !last.CompareAndSwap(seen, count); { // a later write may have got there first
		seen = last.Load()
	}
	if _, found := s.key(at, nil); found {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.pages, at)
	}
}

func (s *shelf) lastWrite(at address) *atomic.Uint64 {
	return &s.written[maphash.Comparable(s.seed, at)%uint64(len(s.written))]
}
