// Package ginadapter runs scupper's guards in gin. [Wrap] makes gin middleware of
// them, and [Route] tells them which route a request is for.
//
// It is a module of its own, so that only users of gin depend on gin. It imports
// nothing from scupper, so the two modules' versions need not match.
package ginadapter
