// Package memo lets adjacent guards work out a request's key, route and times once between them.
//
// Other middleware may change a request in place, as authentication does. So an answer is
// shared only within a run: guards that call each other with nothing in between.
package memo

import "net/http"

// Stage is a guard's position in its run.
type Stage struct {
	run   *run
	depth int32 // the innermost guard's is 1
}

// run is known by its address, so it must have a size.
type run struct{ _ byte }

// handler is a guard that is wrapped around what follows it.
type handler struct {
	http.HandlerFunc
	stage Stage
}

// Before returns the stage of a guard that calls next.
func Before(next http.Handler) Stage {
	if inner, ok := next.(*handler); ok {
		return Stage{inner.stage.run, inner.stage.depth + 1}
	}
	return Stage{new(run), 1}
}

// Beside returns the stage of a guard that calls next without asking the memo anything, and without delay.
func Beside(next http.Handler) Stage {
	stage := Before(next)
	stage.depth--
	return stage
}

// Handler returns serve, in a form that lets a guard further out join the run.
func (s Stage) Handler(serve http.HandlerFunc) http.Handler { return &handler{serve, s} }
