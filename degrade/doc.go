// Package degrade gives a service something better to say than 503.
//
// A [Ladder] has four levels: normal, stale, reduced and read-only. It moves between
// them by hand, from a feature flag, or from signals of its own. At every level, a
// request that fails gets the last good response, if one was kept.
//
// A response is kept only if it says that it is public, or its route is opted in
// with [Ladder.Shared] or [Ladder.PerUser], and then only as RFC 9111 allows a shared
// cache.
package degrade
