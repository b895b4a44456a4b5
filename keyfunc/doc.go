// Package keyfunc says who is asking, and for which route.
//
// A [Func] turns a request into the key that a guard counts it under. Clients
// choose their headers, cookies and bodies, so a key read from one is only as
// good as the check that came before it: limit by [ClientIP] ahead of
// authentication, and by the verified identity, with [Context], after it.
//
// Functions that may read a secret return its [Hash].
package keyfunc
