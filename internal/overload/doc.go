// Package overload decides which requests a process can finish in time. It takes the time as an
// argument, and has no goroutines. docs/shedding.md explains the design.
//
//   - A calm request is only counted (calm.go, seat.go), under its kind (kind.go, kinds.go). That shows what is
//     usual (usual.go), and who the regulars are (regulars.go).
//   - When more is in flight than usual, requests are watched for a queue (witness.go, ramp.go, cpu.go).
//     The groups that cause it (suspects.go) are given a window (blame.go).
//   - A lane (lane.go, lanes.go) is a window, which limits what runs (window.go, steer.go), and a room,
//     where the rest wait (room.go, upkeep.go). Only a room refuses, worst rank first (rank.go, ledger.go).
//     What got in before the window may be cancelled (recall.go).
//   - Every lane is also behind the CPU gate (cpu.go) and the ceiling (ceiling.go).
package overload
