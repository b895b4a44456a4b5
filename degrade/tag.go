package degrade

import (
	"hash/maphash"
	"net/http"
	"reflect"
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
	cells [1 << 13]atomic.Uint64 // fenceClock when each was last raised
}

// fenceClock counts the times that any fence has been raised.
var fenceClock atomic.Uint64

// withheld is raised by request, and so reaches the caches of other ladders.
var withheld fence

// requestTag stands for a request and its shallow copies, which share its header.
func requestTag(kind tagKind, r *http.Request) tag {
	return tagOf(kind, address{}, reflect.ValueOf(r.Header).Pointer())
}

func (f *fence) cellsOf(t tag) [2]*atomic.Uint64 {
	const size = tag(len(f.cells))
	return [2]*atomic.Uint64{&f.cells[t%size], &f.cells[t/size%size]}
}

func (f *fence) raise(t tag) {
	now := fenceClock.Add(1)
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
