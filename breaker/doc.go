// Package breaker stops calling a dependency that is failing, slow or hung, and
// tries it again after a while.
//
// A [Breaker] keeps one circuit for each key: each host, on a Transport. A circuit
// is closed while calls go through, open while they are refused, and half-open
// while a few probes decide between the two. The defaults need no tuning at any
// rate of calls.
//
// When the bad calls are those of one client, the circuit opens for that client
// alone. See [scupper.WithClient] for who a call's client is.
package breaker
