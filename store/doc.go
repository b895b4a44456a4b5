// Package store holds the state that guards keep, and may share between
// replicas: token buckets, leases, switches and rosters.
//
// [Memory] serves one process and package redisstore a fleet. Package storetest
// checks that a backend keeps the contract. Most programs only make a store and
// put it in a guard's Config.
package store
