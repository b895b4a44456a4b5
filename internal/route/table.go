package route

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
)

// A table remembers this many routes beyond those that it was given, if they are no longer than
// this. That bounds it even under a route function that returns what clients send.
const spareRoutes, longestRoute = 1024, 256

// Table gives the value for a request's route and method. Once it has seen a route, that takes one
// map lookup. It is safe for concurrent use.
type Table[T any] struct {
	unlisted T
	byShape  Index[T] // each shape's last entry is for every other method
	byRoute  atomic.Pointer[map[string][]Entry[T]]
	capacity int
}

// NewTable works out every value in advance. It calls choose with a method and the entries of one
// route that match it, which may be none. The method is empty if the route names no such method.
func NewTable[V, T any](index Index[V], choose func(method string, matches []Entry[V]) T) *Table[T] {
	t := &Table[T]{unlisted: choose("", nil), byShape: make(Index[T], len(index)), capacity: spareRoutes}
	t.byRoute.Store(&map[string][]Entry[T]{})
	for shape, entries := range index {
		t.capacity += len(entries)
		for _, method := range append(namedMethods(entries), "") {
			matches := slices.DeleteFunc(slices.Clone(entries), func(e Entry[V]) bool {
				return e.Method != "" && (method == "" || !e.Matches(method))
			})
			value := t.unlisted
			if len(matches) > 0 {
				value = choose(method, matches)
			}
			t.byShape[shape] = append(t.byShape[shape], Entry[T]{value, method})
		}
	}
	return t
}

// namedMethods returns the methods that the entries name, with HEAD for GET.
func namedMethods[V any](entries []Entry[V]) (named []string) {
	for _, e := range entries {
		switch e.Method {
		case "":
		case http.MethodGet:
			named = append(named, http.MethodGet, http.MethodHead)
		default:
			named = append(named, e.Method)
		}
	}
	slices.Sort(named)
	return slices.Compact(named)
}

// Empty reports whether the table lists no route, so that a request's need not be worked out.
func (t *Table[T]) Empty() bool { return len(t.byShape) == 0 }

// Unlisted returns the value of the routes that the table does not list.
func (t *Table[T]) Unlisted() T { return t.unlisted }

// Find returns the value for a request.
func (t *Table[T]) Find(route, method string) T {
	entries, seen := (*t.byRoute.Load())[route]
	if !seen {
		entries = t.learn(route)
	}
	method = cmp.Or(method, http.MethodGet)
	for i := range entries {
		if e := &entries[i]; e.Method == method || e.Method == "" {
			return e.Value
		}
	}
	return t.unlisted
}

func (t *Table[T]) learn(route string) []Entry[T] {
	entries, seen := t.byShape.Find(route), t.byRoute.Load()
	if len(*seen) < t.capacity && len(route) <= longestRoute {
		next := maps.Clone(*seen)
		next[strings.Clone(route)] = entries
		t.byRoute.CompareAndSwap(seen, &next) // the loser's is added next time
	}
	return entries
}
