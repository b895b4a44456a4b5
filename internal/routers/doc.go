// Package routers tests one stack of guards on ServeMux, chi, gin and echo. It is a
// module of its own, so that users inherit none of its dependencies.
package routers
