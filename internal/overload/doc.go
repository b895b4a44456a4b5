// Package overload decides which requests a process can finish in time. It is
// pure: it takes the time as an argument, and has no locks and no goroutines.
//
// There is a waiting room behind three gates. Gates only delay, and only the room
// refuses, so a burst or a wrong reading costs milliseconds and not a 503.
//
//   - The CPU gate (cpu.go) shuts while the scheduler is behind. That moves the
//     queue from the scheduler and the sockets, where nothing can rank or refuse
//     it, into the room.
//   - The pool gate (limit.go) caps the requests in flight on the routes whose
//     latency shows a growing queue (ramp.go, routes.go). It is off otherwise.
//     Where some requests are favoured, it also lets a surge in by steps (surge.go,
//     opening.go), and leaves them a little of the pool (reserve.go).
//   - The ceiling (ceiling.go) is a fixed cap, lowered while a signal says so.
//
// The room (room.go) serves the best rank first; clients.go ranks by fairness.
package overload
