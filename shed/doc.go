// Package shed keeps a process answering in time, however much it is asked.
//
// A [Shedder] needs no tuning. It notices work queueing for the CPU or for a pool,
// holds back the kinds of request that cause it, and refuses the least valuable: by
// priority, then retries, then strangers, then the clients that cost most.
//
// [Deadlines] gives requests a time budget and passes on what is left, and a
// [Drainer] lets a process stop without losing a request.
package shed
