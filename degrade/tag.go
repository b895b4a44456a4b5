package degrade

import (
	"hash/maphash"
	"sync/atomic"
)

// tag is a hash that stands for a group of entries, or for a client. It takes eight bytes however
// long the texts are. Zero is no tag.
type tag uint64

type tagKind uint8

const (
	tagClient   tagKind = iota // who asked
	tagUser                    // a key of PerUser
	tagResource                // one user's entries for a path, or those that are shared
	tagBadge                   // the entries for a path that were fetched with one badge
	tagPage                    // the encodings of one response
	tagPersonal                // a URL that has been answered for one user
	tagReduced                 // a URL that has been answered with a cheap substitute
)

var seed = maphash.MakeSeed()

func tagOf[T comparable](kind tagKind, at address, detail T) tag {
	return tag(maphash.Comparable(seed, struct {
		kind   tagKind
		at     address
		detail T
	}{kind, at, detail}))
}

// fence keeps a response from being stored if one of its tags has been raised since its request began.
// So a read that a write has overtaken does not put the old page back. Each tag has two cells, which
// makes it rare for other tags to be mistaken for it.
type fence struct {
	clock atomic.Uint64
	cells [1 << 13]atomic.Uint64 // the clock when each was last raised
}

func (f *fence) cellsOf(t tag) [2]*atomic.Uint64 {
	const size = tag(len(f.cells))
	return [2]*atomic.Uint64{&f.cells[t%size], &f.cells[t/size%size]}
}

func (f *fence) raise(t tag) {
	now := f.clock.Add(1)
	for _, cell := range f.cellsOf(t) {
		seen := cell.Load()
		for seen < now && !cell.CompareAndSwap(seen, now) { // a later write may have got there first
			seen = cell.Load()
		}
	}
}

func (f *fence) raisedSince(began uint64, t tag) bool {
	cells := f.cellsOf(t)
	return t != 0 && cells[0].Load() > began && cells[1].Load() > began
}
