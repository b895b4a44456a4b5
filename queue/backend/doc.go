// Package backend is the protocol between a queue and what keeps its jobs, as
// database/sql/driver is for a database. Only code that implements a [Backend] needs it.
//
// [Memory] and package redisqueue implement it and [Fair], and package queuetest checks the contract.
package backend
