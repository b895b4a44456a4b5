package memo

import (
	"net/http"
	"reflect"
	"time"

	"github.com/scupper-go/scupper/internal/clock"
)

// Func is a function of a request whose answer can be shared.
type Func struct {
	call func(*http.Request) string

	// identity is equal for copies of one func value, and for no others. Funcs themselves cannot be compared.
	identity reflect.Value
}

// NewFunc returns f as a Func, or nil if f is nil.
func NewFunc(f func(*http.Request) string) *Func {
	if f == nil {
		return nil
	}
	return &Func{f, reflect.ValueOf(f)}
}

// NewTest returns a Func that stands for test, and whose answer is empty if ask returns false.
func NewTest(test, ask func(*http.Request) bool) *Func {
	return &Func{identity: reflect.ValueOf(test), call: func(r *http.Request) string {
		if ask(r) {
			return "yes"
		}
		return ""
	}}
}

// Memo is what a run has worked out about one request. The zero value is empty.
type Memo struct {
	Stage // of the last guard to open it

	known   [3]answer // enough for a key, a route and Options.Skip
	arrived reading
	ended   reading
}

type answer struct {
	of    *Func
	value string
}

// reading is a time, and the depth of the guard to which it is fresh.
type reading struct {
	time  time.Duration
	depth int32
}

// View is one guard's access to a memo. Without a memo it works everything out afresh.
type View struct {
	memo *Memo
	Stage
}

// Open returns the stage's view of m, which may be nil. Call it once for each request. It empties a memo of
// another run, and one of the same run if a handler has sent the request round again.
func (s Stage) Open(m *Memo) View {
	if m != nil {
		if m.run != nil && (m.run != s.run || m.depth <= s.depth) {
			*m = Memo{}
		}
		m.Stage = s
	}
	return View{m, s}
}

// Get returns f's answer for r. Call it only before the request is passed on.
func (v View) Get(f *Func, r *http.Request) string {
	if v.memo == nil {
		return f.call(r)
	}
	for i := range v.memo.known {
		switch a := &v.memo.known[i]; {
		case a.of == nil:
			a.value, a.of = f.call(r), f
			return a.value
		case a.of == f, a.of.identity == f.identity:
			return a.value
		}
	}
	return f.call(r)
}

// Arrived returns the [clock]'s time, as read by the guard just outside if that called Arrived too. So a guard
// that calls it must pass the request on at once, or else call [View.Delayed].
func (v View) Arrived() time.Duration {
	if v.memo == nil {
		return clock.Now()
	}
	return v.memo.arrived.pass(v.depth, v.depth-1)
}

// Delayed says that time has passed since Arrived.
func (v View) Delayed() {
	if v.memo != nil {
		v.memo.arrived.depth = 0
	}
}

// Ended is Arrived for the way out. It is for a guard whose handler has just returned.
func (v View) Ended() time.Duration {
	if v.memo == nil {
		return clock.Now()
	}
	if v.memo.run != v.run { // guards beyond other middleware have used the memo since
		*v.memo = Memo{Stage: v.Stage}
	}
	return v.memo.ended.pass(v.depth, v.depth+1)
}

// pass returns the time for a guard, and leaves it for the next one.
func (r *reading) pass(depth, next int32) time.Duration {
	if r.depth != depth {
		r.time = clock.Now()
	}
	r.depth = next
	return r.time
}
