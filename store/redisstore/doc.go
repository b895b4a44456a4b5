// Package redisstore is a [store.Store] on Redis or Valkey, shared by a fleet.
//
// It works on any go-redis UniversalClient with its default options: standalone,
// Sentinel, Cluster or Ring. Each operation is one Lua script on the server's
// clock, is never run twice, and returns within the timeout even if the server
// hangs. Concurrent operations share round trips. A bucket's refusal is
// remembered, so a flood from a refused client does not reach Redis.
//
// When a server fails, operations on its keys fail at once until a background
// probe finds it working again. Guards follow their [store.Policy] meanwhile.
package redisstore
