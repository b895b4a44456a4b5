// Package ratelimit limits how often one identity may ask.
//
// A [Limiter] has one or more rules. Each gives every key a token bucket, and a
// request is charged to all the rules that apply to it or to none. The state
// belongs to the Limiter, however many handlers it wraps, and with a shared
// store to every Limiter of the same name.
//
// [Limiter.Handler] guards a server, [Limiter.Transport] paces a client, and
// [Limiter.Allow] decides for anything else. [Logins] limits failed logins.
//
// A rule can also charge what a request turns out to cost: its time, under a
// [TimeLimit], or a number that the handler passes to [Report].
package ratelimit
