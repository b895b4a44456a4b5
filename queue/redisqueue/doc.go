// Package redisqueue is a [backend.Backend] on Redis, shared by a fleet.
//
// It works on any go-redis UniversalClient: standalone, Sentinel or Cluster, where a
// queue lives in one slot. An accepted job survives what Redis does, so the server
// needs "appendonly yes" and "maxmemory-policy noeviction".
package redisqueue
