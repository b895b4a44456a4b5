// Package routers tests one stack of guards on ServeMux, chi and gin. It is a module
// of its own, so that users inherit none of its dependencies.
package routers
