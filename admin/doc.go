// Package admin is an operator's console: a page and a JSON API that show the guards'
// state and change it, on one replica or across a fleet.
//
// Mount a [Console] on an internal port, at a path that ends in a slash. Without
// Config.Authorize it is read-only.
package admin
