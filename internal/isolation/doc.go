// Package isolation tests that no client can harm the others through any guard with its default settings.
package isolation
