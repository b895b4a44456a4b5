package degrade

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// storage holds the kept responses within a number of bytes.
type storage struct {
	capacity  int
	allowance allowance
	fence     fence
	stocked   atomic.Bool // there has been an entry

	mu        sync.RWMutex
	selectors map[address][]*selector // those with the most names first
	slots     map[slotKey]*slot
	tagged    map[tag]slotSet
	bytes     int
	ledger
}

// selector is one Vary of one URL. A URL can have several, since middleware often names a header
// only to the requests that have it.
type selector struct {
	address address
	names   []string
	slots   int
	public  bool // it has had an entry for everyone
}

// maxSelectors bounds the lookups for one request.
const maxSelectors = 8

// audience is who may be given an entry. Its zero value is everyone.
type audience struct {
	cache       *Cache
	user        string
	path, query string // as the route saw them, after any rewriting
}

type slotKey struct {
	selector *selector
	audience audience
	variant  string
}

// slot is the place of an entry, and of those that renew it.
type slot struct {
	key      slotKey
	entry    *entry
	weight   int
	accounts [2]*account // of its client, and of its user or nil
	provenance
	usage
}

type slotSet map[*slot]struct{}

// provenance is where an entry belongs and who fetched it.
type provenance struct {
	resource, badge, page tag // the groups that it is in
	client, user          tag // the accounts that it is charged to

	asker     tag  // the client and its credentials, or zero if several have fetched it
	anonymous bool // it was last fetched with no credentials
	doubter   tag  // a client that has since been told that the page is not there
}

func (p *provenance) groups() [3]tag { return [3]tag{p.resource, p.badge, p.page} }

// slotOverhead is the memory of a slot's bookkeeping, with room to spare.
const slotOverhead = 2048

// newStorage sets a quarter of maxBytes aside for responses on their way in.
func newStorage(maxBytes int) *storage {
	return &storage{
		capacity: maxBytes - maxBytes/4, allowance: allowance{most: int64(maxBytes / 4)},
		selectors: map[address][]*selector{}, slots: map[slotKey]*slot{}, tagged: map[tag]slotSet{},
		ledger: ledger{accounts: map[tag]*account{}},
	}
}

func (s *storage) size() (entries, bytes int) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.slots), s.bytes
}

// selectorsOf returns the selectors of a URL. The caller may read only their names.
func (s *storage) selectorsOf(at address) []*selector {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Clone(s.selectors[at])
}

// find returns the entry that fits a request most closely, and its key.
func (s *storage) find(v *visit, now time.Duration) (*entry, slotKey) {
	if !s.stocked.Load() || v.hasBody {
		return nil, slotKey{}
	}
	at := v.address()
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, sel := range s.selectors[at] {
		var newest *slot
		key := slotKey{selector: sel, variant: v.variant(sel.names)}
		for key.audience = range v.audiences {
			if key.audience.cache == nil && !sel.public {
				continue
			}
			if found := s.slots[key]; found != nil && !found.entry.expired(now) && (newest == nil || found.entry.born > newest.entry.born) {
				newest = found
			}
		}
		if newest != nil {
			newest.touch(now)
			return newest.entry, newest.key
		}
	}
	return nil, slotKey{}
}

// put stores the response to a request, unless the fence stands in its way.
func (s *storage) put(v *visit, place *placement, e *entry) {
	fresh := &slot{entry: e, provenance: place.provenance, weight: slotOverhead + place.size() + e.weight()}
	now := v.ladder.now()
	s.stocked.Store(true) // first, so that a write that the fence misses finds the entry
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.ContainsFunc(place.fenced[:], func(t tag) bool { return s.fence.raisedSince(v.began, t) }) {
		return
	}
	var old *slot
	for _, sel := range slices.Clone(s.selectors[place.address]) {
		if slices.Equal(sel.names, place.vary) {
			old = s.slots[slotKey{sel, place.audience, place.variant}]
		} else if len(sel.names) >= len(place.vary) { // it would be found in place of the new one
			s.remove(s.slots[slotKey{sel, place.audience, v.variant(sel.names)}])
		}
	}
	if old == nil {
		fresh.uses.Store(s.recall(fresh.page))
	} else {
		s.inherit(fresh, old)
		if fresh.weight == old.weight && fresh.client == old.client && fresh.badge == old.badge {
			old.entry, old.provenance, old.common = e, fresh.provenance, fresh.common
			old.touch(now)
			return
		}
		s.remove(old)
	}
	fresh.touch(now)
	if sel := s.selectorFor(place); sel != nil {
		who := place.audience
		who.user, who.path, who.query = strings.Clone(who.user), strings.Clone(who.path), strings.Clone(who.query)
		fresh.key = slotKey{sel, who, place.variant}
		s.add(fresh)
		s.makeRoom(fresh, now)
	}
}

// selectorFor returns the selector under which to store a response, or nil if its URL has too many.
func (s *storage) selectorFor(place *placement) *selector {
	at, known := place.address, s.selectors[place.address]
	if i := slices.IndexFunc(known, func(sel *selector) bool { return slices.Equal(sel.names, place.vary) }); i >= 0 {
		return known[i]
	}
	if len(known) == maxSelectors {
		return nil
	}
	at.host, at.path, at.query = strings.Clone(at.host), strings.Clone(at.path), strings.Clone(at.query) // they may be parts of a much longer text
	sel := &selector{address: at, names: place.vary}
	known = append(known, sel)
	slices.SortStableFunc(known, func(a, b *selector) int { return len(b.names) - len(a.names) })
	s.selectors[at] = known
	return sel
}

func (s *storage) add(sl *slot) {
	s.slots[sl.key] = sl
	s.bytes += sl.weight
	s.charge(sl)
	sel := sl.key.selector
	sel.slots++
	sel.public = sel.public || sl.key.audience.cache == nil
	for _, t := range sl.groups() {
		if t == 0 {
			continue
		}
		if s.tagged[t] == nil {
			s.tagged[t] = slotSet{}
		}
		s.tagged[t][sl] = struct{}{}
	}
}

// remove takes out a slot, unless it is nil or has gone already.
func (s *storage) remove(sl *slot) {
	if sl == nil || s.slots[sl.key] != sl {
		return
	}
	delete(s.slots, sl.key)
	s.bytes -= sl.weight
	s.refund(sl)
	for _, t := range sl.groups() {
		delete(s.tagged[t], sl)
		if len(s.tagged[t]) == 0 {
			delete(s.tagged, t)
		}
	}
	sel := sl.key.selector
	sel.slots--
	if sel.slots > 0 {
		return
	}
	if rest := slices.DeleteFunc(s.selectors[sel.address], func(other *selector) bool { return other == sel }); len(rest) > 0 {
		s.selectors[rest[0].address] = rest
	} else {
		delete(s.selectors, sel.address)
	}
}

// group returns the slots that have a tag. Only their keys may be read without the lock.
func (s *storage) group(t tag, most int) (slots []*slot) {
	if !s.stocked.Load() {
		return nil
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	for sl := range s.tagged[t] {
		if len(slots) == most {
			break
		}
		slots = append(slots, sl)
	}
	return slots
}

// discard removes those of the slots for which outdated, which is called with the lock held, returns true.
func (s *storage) discard(slots []*slot, outdated func(*slot) bool) {
	if len(slots) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, sl := range slots {
		if outdated(sl) {
			s.remove(sl)
		}
	}
}
