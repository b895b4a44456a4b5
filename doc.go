// Package scupper holds what the guards of this module share. A guard is a
// net/http middleware or client wrapper that keeps a service useful while it is
// flooded or while a dependency fails. Each lives in its own package.
//
// Every guard takes [Options], refuses with a [Rejection], and reports an
// [Event] to an [Observer]. Guards in one [Chain] learn what the others did to
// a request from its [Record].
package scupper
