// Package blocklist is one process's copy of the blocks, for every store.
package blocklist

import (
	"cmp"
	"iter"
	"slices"
	"time"
)

// liftedLife is the longest that a block is remembered after it was lifted or
// shortened, so that a replica that missed the change still learns of it.
const liftedLife = 24 * time.Hour

// ID names a block.
type ID struct{ Guard, Hash string }

// Entry is the latest change to a block.
type Entry struct {
	ID
	Version uint64
	Expires time.Time
	Kept    time.Time // when the entry may be forgotten

	position uint64
}

// List holds entries in the order of their last change. The zero value is empty.
// It is not safe for concurrent use.
type List struct {
	byID   map[ID]*Entry
	log    []*Entry // includes entries that have been replaced
	last   uint64
	pruned time.Time
}

// KeptUntil returns when a change that ends a block at expires may be forgotten.
func (l *List) KeptUntil(id ID, expires, now time.Time) time.Time {
	old, _ := l.Get(id)
	return now.Add(max(expires.Sub(now), min(old.Kept.Sub(now), liftedLife)))
}

// Len returns the number of entries.
func (l *List) Len() int { return len(l.byID) }

// Get returns the entry of a block.
func (l *List) Get(id ID) (Entry, bool) {
	if e := l.byID[id]; e != nil {
		return *e, true
	}
	return Entry{}, false
}

// Merge takes an entry if it is newer than the one held, and reports whether it was.
func (l *List) Merge(e Entry) bool {
	if old := l.byID[e.ID]; old != nil && old.Version >= e.Version {
		return false
	}
	if l.byID == nil {
		l.byID = map[ID]*Entry{}
	}
	l.last++
	e.position = l.last
	l.byID[e.ID] = &e
	l.log = append(l.log, &e)
	if len(l.log) > 2*len(l.byID) {
		l.log = slices.DeleteFunc(l.log, l.replaced)
	}
	return true
}

// Prune forgets the entries that have been kept long enough. It looks at them
// all, so it does nothing if it ran within the given time.
func (l *List) Prune(now time.Time, within time.Duration) {
	if now.Sub(l.pruned) < within {
		return
	}
	l.pruned = now
	for id, e := range l.byID {
		if !e.Kept.After(now) {
			delete(l.byID, id)
		}
	}
	l.log = slices.DeleteFunc(l.log, l.replaced)
}

// Cursor returns the position of the last change.
func (l *List) Cursor() uint64 { return l.last }

// Since yields the entries changed after a cursor, oldest first.
func (l *List) Since(cursor uint64) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		from, _ := slices.BinarySearchFunc(l.log, cursor+1, func(e *Entry, position uint64) int { return cmp.Compare(e.position, position) })
		for _, e := range l.log[from:] {
			if !l.replaced(e) && !yield(*e) {
				return
			}
		}
	}
}

func (l *List) replaced(e *Entry) bool { return l.byID[e.ID] != e }
